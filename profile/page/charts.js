const linear = (low, high, from, to) => (value) =>
  from + ((value - low) / (high - low)) * (to - from);
const logarithmic = (low, high, from, to) => (value) =>
  linear(Math.log(low), Math.log(high), from, to)(Math.log(value));
const gridLine = (x1, y1, x2, y2, style = "grid") => svg("line", { x1, y1, x2, y2, class: style });

/** The powers of ten that enclose the values. */
function decades(values) {
  const low = Math.floor(Math.log10(Math.min(...values)));
  const high = Math.ceil(Math.log10(Math.max(...values)));
  return Array.from({ length: high - low + 1 }, (_, i) => 10 ** (low + i));
}

function roofline({ fused, unfused }, limits) {
  const [left, right, top, bottom] = [46, 490, 24, 316];
  const intensity = (node) => node.modelled_flops / node.modelled_bytes;
  const shown = (node) => node.modelled_flops > 0;
  const nodes = [...fused.nodes, ...unfused.nodes].filter(shown);
  // One ceiling for each precision in use, the highest first.
  const peaks = [...new Map(nodes.map((node) => [node.precision, node.peak_gflops]))]
    .sort(([, a], [, b]) => b - a);
  if (peaks.length === 0) return html("p", {}, "No node does any arithmetic.");
  const [peak, lowPeak] = [peaks[0][1], peaks.at(-1)[1]];
  const [cache, memory] = [limits.fastest_cache_gb_per_s, limits.memory_gb_per_s];
  // The ceilings' captions need room to the left of the cache's slope.
  const xs = decades([...nodes.map(intensity), lowPeak / cache / 40, (2 * peak) / memory]);
  const highest = 1.6 * Math.max(peak, ...nodes.map(gflops));
  const ys = decades([...nodes.map(gflops), lowPeak / 40]).filter((tick) => tick < highest);
  const x = logarithmic(xs[0], xs.at(-1), left, right);
  const y = logarithmic(ys[0], highest, bottom, top);
  let captionY = 0;  // two peaks may be nearly equal
  const ceilings = peaks.map(([precision, rate]) => {
    captionY = Math.max(y(rate) + 4, captionY + 14);
    return [gridLine(x(rate / cache), y(rate), x(rate / memory), y(rate), "roof dashed"),
      gridLine(x(rate / memory), y(rate), right, y(rate), "roof ceiling"),
      label(x(rate / cache) - 10, captionY, `${precision}: ${figure(rate)}`, "end", "peak")];
  });
  const slope = (name, rate, style) => {
    const start = Math.max(xs[0], ys[0] / rate);
    const [x1, y1, x2, y2] = [x(start), y(start * rate), x(peak / rate), y(peak)];
    const reach = (Math.hypot(x2 - x1, y2 - y1) * (y1 - captionY - 20)) / (y1 - y2);
    const caption = label(x1 + reach, y1 - 6, `${name} ${figure(rate)} GB/s`, "end");
    caption.setAttribute("transform",
      `rotate(${(Math.atan2(y2 - y1, x2 - x1) * 180) / Math.PI} ${x1} ${y1})`);
    return [gridLine(x1, y1, x2, y2, style), caption];
  };
  // Nodes often fall on one spot, so each number takes the nearest free place below its point.
  const point = (node) => [x(intensity(node)), y(gflops(node))];
  const taken = nodes.map(point);
  const numbered = (node, i) => {
    const [cx, cy] = point(node);
    let spot;
    for (let step = 0; !spot || taken.some(([a, b]) => Math.hypot(a - spot[0], b - spot[1]) < 14);
      step++) {
      const [reach, angle] = [22 + 6 * Math.floor(step / 5), [1.1, 1.6, 0.6, 2.1, 0.1][step % 5]];
      spot = [Math.min(right, cx + reach * Math.cos(angle)), cy + reach * Math.sin(angle)];
    }
    taken.push(spot);
    return [[gridLine(cx, cy, ...spot, "leader"),
      svg("circle", { cx, cy, r: 5.5, class: `solid ${node.class}` }, nodeTooltip(node))],
      label(spot[0], spot[1] + 4, `${i + 1}`, "middle", `callout ${node.class}`)];
  };
  const marks = fused.nodes.map((node, i) => shown(node) && numbered(node, i)).filter(Boolean);
  return canvas(506, 352, "Roofline plot",
    xs.map((tick) => [gridLine(x(tick), top, x(tick), bottom),
      label(x(tick), bottom + 15, figure(tick), "middle")]),
    ys.map((tick) => [gridLine(left, y(tick), right, y(tick)),
      label(left - 6, y(tick) + 4, figure(tick), "end")]),
    label((left + right) / 2, 348, "operations per byte", "middle"), label(0, 12, "GFLOP/s"),
    ceilings, slope("cache", cache, "roof dashed"), slope("memory", memory, "roof"),
    unfused.nodes.filter(shown).map((node) => svg("circle",
      { cx: x(intensity(node)), cy: y(gflops(node)), r: 3.5, class: `hollow ${node.class}` },
        nodeTooltip(node))),
    marks.map(([point]) => point), marks.map(([, number]) => number));
}

function arenaOverTime(result) {
  const graphs = ["unfused", "fused"].filter((side) => result[side].fits);
  const longest = Math.max(...graphs.map((side) => sum(result[side].turn_ms)));
  const largest = Math.max(1, ...graphs.map((side) => result[side].workspace_bytes));
  const x = linear(0, longest, 0, 506);
  const pitch = 334 / graphs.length;
  const panels = graphs.map((side, i) => {
    const { arena, turn_ms, workspace_bytes } = result[side];
    const [top, bottom] = [i * pitch + 20, (i + 1) * pitch - 4];
    const y = linear(0, largest, bottom, top);
    const starts = [0];
    for (const ms of turn_ms) starts.push(starts.at(-1) + ms);
    return [
      label(0, top - 7, `${side}: ${size(workspace_bytes)}`, "start", "title"),
      svg("rect", { x: 0, y: top, width: 506, height: bottom - top, class: "band" }),
      arena.map(({ name, offset, bytes, first, last, class: style }) => svg("rect", {
        x: x(starts[first]),
        width: Math.max(0.4, x(starts[Math.min(last + 1, turn_ms.length)] - starts[first]) - 0.6),
        y: y(offset + bytes), height: Math.max(0.4, y(0) - y(bytes) - 0.6),
        class: `buffer ${style}`,
      }, tooltip(name, `${size(bytes)} at offset ${size(offset)}`))),
    ];
  });
  return canvas(506, 352, "The arena over time", panels,
    label(0, 346, "0"), label(253, 346, "time", "middle"),
    label(506, 346, duration(longest), "end"));
}

const tone = (result) => (result.within_noise ? "even" : result.speedup > 1 ? "good" : "bad");

/** A speed-up with its interval, on a scale that holds all of `results`. The upright line is 1. */
function intervalPlot(result, results) {
  const known = results.filter((other) => other.speedup);
  const x = logarithmic(Math.min(0.95, ...known.map((other) => other.speedup_low)),
    Math.max(1.1, ...known.map((other) => other.speedup_high)), 6, 214);
  return canvas(220, 20, result.verdict, gridLine(x(1), 0, x(1), 20, "edge"),
    svg("g", { class: tone(result) },
      gridLine(x(result.speedup_low), 10, x(result.speedup_high), 10, "hollow"),
      svg("circle", { cx: x(result.speedup), cy: 10, r: 4.5, class: "solid" })));
}
