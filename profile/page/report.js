const profile = JSON.parse(document.getElementById("profile").textContent);
const TOO_LARGE = "does not fit in memory";

const section = (id, title, lead, ...body) =>
  html("section", { id }, html("h2", {}, title), html("p", {}, lead), body);
const row = (cells, style = "") =>
  html("tr", { class: style }, cells.map((cell) => html("td", {}, cell)));
const table = (heads, rows) =>
  html("table", {}, html("tr", {}, heads.map((head) => html("th", {}, head))), rows);
const code = (text) => html("code", {}, text);
const bars = (parts, whole) =>
  html("div", { class: "bars" }, parts.filter(([, ms]) => ms > 0).map(([style, ms]) =>
    html("i", { class: style, style: `width: ${percent(ms / whole, 2)}`,
      title: `${style}: ${duration(ms)}` })));
const nodeTime = (graph) => sum(graph.nodes.map((node) => node.median_ms));
const interval = (result) =>
  `${result.speedup_low.toFixed(2)} to ${result.speedup_high.toFixed(2)}`;
const verdict = (result) => result.verdict.replace("x ", "× ");

function button(text, onclick, attributes = {}) {
  return Object.assign(html("button", attributes, text), { onclick });
}

function switchTheme() {
  const { style } = document.documentElement;
  const dark = style.colorScheme ? style.colorScheme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = dark ? "light" : "dark";
}

function cards(result) {
  const { fused, unfused } = result;
  const card = (title, value, lines, style = "") => html("div", { class: `card ${style}` },
    html("p", {}, title), html("b", {}, value), lines.map((line) => line && html("p", {}, line)));
  const against = (key) => unfused[key] !== undefined && `${size(unfused[key])} unfused`;
  return html("div", { class: "cards" },
    result.speedup
      ? card("Fused against unfused", verdict(result), [
        `${duration(fused.median_ms)} against ${duration(unfused.median_ms)}`,
        `${interval(result)}, from ${result.rounds} rounds`], tone(result))
      : card("Fused", duration(fused.median_ms), [`The unfused graph ${TOO_LARGE}`]),
    card("Workspace", size(fused.workspace_bytes), [against("workspace_bytes")]),
    card("Bytes moved (modelled)", size(fused.modelled_bytes), [against("modelled_bytes")]),
    result.speedup && card("Largest difference in results",
      result.max_abs_diff === 0 ? "0" : result.max_abs_diff?.toExponential(1) ?? "not finite",
      [`on values up to ${figure(result.max_abs_value)}`]));
}

function classes(result) {
  const { fused } = result;
  const sides = ["unfused", "fused"].filter((side) => result[side].fits);
  const longest = Math.max(...sides.map((side) => nodeTime(result[side])));
  const slowest = fused.nodes.reduce((a, b) => (b.median_ms > a.median_ms ? b : a));
  const rate = (result.tokens * result.batch * 1000) / fused.median_ms;
  return section("classes", "Where the time goes",
    [`${figure(rate)} tokens/s. The slowest node is `, code(slowest.name),
      `: ${percent(slowest.median_ms / nodeTime(fused))} of the time, at ${ofLimit(slowest)}.`],
    html("table", {}, sides.map((side) =>
      row([`${side} nodes`, bars(Object.entries(result[side].ms_by_class), longest),
        duration(nodeTime(result[side]))]))),
    html("div", { class: "legend" },
      Object.keys(fused.ms_by_class).map((name) => html("span", { class: name },
      `${name} ${sides.map((side) => duration(result[side].ms_by_class[name])).join(" → ")}`))));
}

const speedupCells = (result, results, otherwise) => result.speedup
  ? [html("span", { class: `verdict ${tone(result)}` }, verdict(result)), interval(result),
    intervalPlot(result, results)]
  : [otherwise, "", ""];

function sweep() {
  const time = (graph) => (graph.fits ? duration(graph.median_ms) : "–");
  return section("sweep", "Sweep",
    "Speed-ups with their 99% intervals. The upright line marks equal speed.",
    table(["workload", "fused", "unfused", "speed-up", "interval", "", "workspace", "unfused"],
      profile.sweep.map((result) => row([result.workload, time(result.fused), time(result.unfused),
        ...speedupCells(result, profile.sweep,
          `${result.fused.fits ? "un" : ""}fused ${TOO_LARGE}`),
        size(result.fused.workspace_bytes), size(result.unfused.workspace_bytes)]))));
}

function rules({ ablations }) {
  return section("rules", "What each rule adds",
    "The fused graph, against the same with one rule turned off.",
    table(["rule", "speed-up", "interval", "", "nodes saved", "workspace without"],
      ablations.map((result) => row([code(result.rule),
        ...speedupCells(result, ablations,
          result.fits ? "nothing to fuse" : `${TOO_LARGE} without it`),
        `${result.extra_nodes}`, size(result.workspace_bytes)]))));
}

function nodes({ fused, unfused }) {
  const longest = Math.max(...fused.nodes.concat(unfused.nodes).map((n) => n.median_ms ?? 0));
  const line = (node, graph, badge, fusedTime, unfusedTime) => row([
    html("span", { title: `${node.name}\n${node.op}\n${node.place}` }, badge,
      code(node.name + times(node.repeats)), html("small", {}, node.op)),
    bars([[node.class, node.median_ms]], longest), fusedTime, unfusedTime,
      percent(node.median_ms / nodeTime(graph), 1),
    gflops(node).toFixed(1), (node.modelled_bytes / node.median_ms / 1e6).toFixed(1),
    `${percent(node.share_of_limit)} of ${node.bound}`], badge ? "" : "origin");
  return section("nodes", "Time for each node",
    ["Each fused node, then the nodes that it replaced.",
      " The last three columns rest on operations and bytes modelled from shapes.",
      fused.nodes.some((node) => node.share_of_limit > 1.1) &&
        " A node passes its limit if the machine was busy while the limits were measured."],
    table(["node", "", "fused", "unfused", "share", "GFLOP/s", "GB/s", "limit"],
      fused.nodes.map((node, i) => {
      const origins = unfused.fits ? node.origins.map((origin) => unfused.nodes[origin]) : [];
      return [
        line(node, fused, html("span", { class: `badge ${node.class}` }, `${i + 1}`),
          duration(node.median_ms),
          unfused.fits ? duration(nodeTime({ nodes: origins })) : "–"),
        origins.length > 1 &&
          origins.map((old) => line(old, unfused, null, "", duration(old.median_ms))),
      ];
    })));
}

function refusals() {
  return section("refusals", "Refused fusions",
    "The pattern was there, but something stood in the way.",
    table(["where", "node", "rule", "why"],
      profile.refusals.map(({ place, nodes, repeats, rule, reason }) =>
      row([code(place), code(nodes[0] + times(repeats)), code(rule), reason]))));
}

function show(result) {
  const repeated = result.fused.nodes.some((node) => node.repeats > 1);
  const facts = [result.workload, profile.cpu, profile.isa,
    `${profile.threads} thread${profile.threads > 1 ? "s" : ""}`,
    profile.random_weights && "random weights"];
  document.querySelector("main").replaceWith(html("main", {},
    html("header", {}, html("div", {}, html("h1", {}, profile.name),
      html("p", {}, facts.filter(Boolean).join(" · "))),
      button("Light / dark", switchTheme, { id: "theme" })),
    profile.sweep.length > 1 &&
      html("nav", {}, profile.sweep.filter((other) => other.fused.fits).map((other) =>
      button(other.workload, () => show(other), { "aria-pressed": other === result }))),
    cards(result),
    classes(result),
    profile.sweep.length > 1 && sweep(),
    result.ablations.length > 0 && rules(result),
    section("graph", "Before and after", ["Each shaded band became one node.",
      repeated && " Repeated layers are shown once, and dashed arrows lead to the next layer."],
      graphPicture(result)),
    profile.refusals.length > 0 && refusals(),
    nodes(result),
    html("div", { class: "pair" },
      section("roofline", "Roofline", "Numbered points are fused nodes, and rings unfused ones.",
        roofline(result, profile.limits)),
      section("arena", "The arena over time",
        "Each buffer at its offset, in the colour of the node that writes it.",
        arenaOverTime(result))),
    html("p", {}, `Made by fuselet profile. Both graphs ran on the same kernels and weights,
      taking turns. Times are medians, intervals have 99% confidence, and nodes were timed in
      rounds of their own. The limits were measured on this machine.`)));
}

document.title = `${profile.name}: fuselet profile`;
show(profile.sweep[profile.headline]);
