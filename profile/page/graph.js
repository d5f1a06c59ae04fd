// The graph before and after fusion. Each fused node has a band, which holds the nodes that it
// replaced on the left and the node itself on the right.

const BOX = 34, PITCH = 50, PORT = 22, PAD = 10;
const BEFORE = { left: 44, right: 634 }, AFTER = { left: 724, right: 1040 };
const middle = (side) => (side.left + side.right) / 2;

/** Centres boxes of equal width in a row, under their sources if they have room there. */
function placeRow(boxes, side, columns, y, height) {
  const pitch = Math.min(230, (side.right - side.left) / columns);
  boxes.sort((a, b) => a.x - b.x);
  const crowded = boxes.some((box, i) => i > 0 && box.x - boxes[i - 1].x < pitch - 1);
  boxes.forEach((box, i) => {
    if (crowded) box.x = middle(side) + (i - (boxes.length - 1) / 2) * pitch;
    Object.assign(box, { y, height, width: Math.min(pitch * 0.92, box.width ?? pitch) });
  });
}

/** Ranks the nodes that one fused node replaced by their distance from its inputs. */
function placeGroup(members, boxes, top) {
  const inner = (i) =>
    boxes[i].node.sources.filter((source) => source < i && members.includes(source));
  const rows = [];
  for (const i of members) {
    boxes[i].rank = Math.max(-1, ...inner(i).map((source) => boxes[source].rank)) + 1;
    (rows[boxes[i].rank] ??= []).push(i);
  }
  const columns = Math.max(...rows.map((row) => row.length));
  rows.forEach((row, rank) => {
    for (const i of row) {
      const above = inner(i).map((source) => boxes[source].x);
      boxes[i].x = above.length ? sum(above) / above.length : middle(BEFORE);
    }
    placeRow(row.map((i) => boxes[i]), BEFORE, columns, top + rank * PITCH, BOX);
  });
  return (rows.length - 1) * PITCH + BOX;
}

function placePorts(boxes, key, side, y) {
  const names = [...new Set(boxes.flatMap((box) => box.node[key]))];
  const ports = names.map((name) => ({ name, x: middle(side), width: 32 + 7 * name.length }));
  placeRow(ports, side, ports.length, y, PORT);
  return new Map(ports.map((port) => [port.name, port]));
}

/** Drops straight down if nothing is in the way, and goes round the side otherwise. */
function drawEdges(edges, boxes, side) {
  const detours = [];
  return edges.map(([from, to]) => {
    const back = from.y >= to.y;
    const blocked = boxes.some((box) =>
      box.y > from.y && box.y < to.y && Math.abs(box.x - from.x) < box.width / 2);
    let d;
    if (back || blocked) {
      const [top, bottom] = [Math.min(from.y, to.y), Math.max(from.y, to.y)];
      const beside = detours.filter((other) =>
        other.back === back && other.top < bottom && other.bottom > top);
      let lane = 0;
      while (beside.some((other) => other.lane === lane)) lane++;
      detours.push({ back, top, bottom, lane });
      const sign = back ? 1 : -1;
      const x = (back ? side.right : side.left) + sign * (6 + 7 * lane);
      d = `M${from.x} ${from.y + from.height} v6 H${x}
        V${to.y + to.height / 2} H${to.x + (sign * to.width) / 2}`;
    } else {
      const x = to.x + Math.max(-to.width / 3, Math.min(to.width / 3, from.x - to.x));
      const bend = to.y - (PITCH - BOX);
      d = `M${from.x} ${from.y + from.height} V${bend}
        C${from.x} ${to.y - 5} ${x} ${bend} ${x} ${to.y - 4} V${to.y}`;
    }
    return svg("path", { d, class: back ? "edge dashed" : "edge", "marker-end": "url(#arrow)" });
  });
}

function drawBox({ node, name, x, y, width, height }) {
  const room = Math.floor((width - 10) / 6.6);
  const tail = (text) => (text.length > room ? `…${text.slice(1 - room)}` : text);
  const frame = { x: x - width / 2, y, width, height };
  if (!node) {
    return [svg("rect", { ...frame, rx: PORT / 2, class: "port" }),
      label(x, y + 15, tail(name), "middle", "name")];
  }
  const run = `\\S.{0,${Math.max(room, 1)}}`;  // a line, which ends at a space if it can
  const lines = node.op.match(new RegExp(`${run}(?=\\s|$)|${run}`, "g"))
    .slice(0, Math.floor((height - 20) / 14));
  const top = y + height / 2 - 7 * lines.length + 4;
  return svg("g", { class: node.class }, nodeTooltip(node),
    svg("rect", { ...frame, rx: 6, class: "box" }),
    label(x, top, tail(node.name + times(node.repeats)), "middle", "name"),
    lines.map((line, i) => label(x, top + 14 * (i + 1), line, "middle")));
}

function drawSide(boxes, side, title, bottom) {
  const inputs = placePorts(boxes, "graph_inputs", side, 26);
  const outputs = placePorts(boxes, "graph_outputs", side, bottom);
  const edges = boxes.flatMap((box) => [
    ...box.node.graph_inputs.map((name) => [inputs.get(name), box]),
    ...box.node.sources.map((source) => [boxes[source], box]),
    ...box.node.graph_outputs.map((name) => [box, outputs.get(name)]),
  ]);
  const count = sum(boxes.map((box) => box.node.repeats));
  return [
    label(middle(side), 12, `${title}: ${count} node${count > 1 ? "s" : ""}`, "middle", "title"),
    drawEdges(edges, boxes, side),
    [...boxes, ...inputs.values(), ...outputs.values()].map(drawBox),
  ];
}

function graphPicture({ fused, unfused }) {
  const before = unfused.nodes.map((node) => ({ node }));
  let y = 70;
  const after = fused.nodes.map((node) => {
    const box = { node, x: middle(AFTER), y, width: AFTER.right - AFTER.left - 16 };
    box.height = placeGroup(node.origins, before, y);
    y += box.height + 2 * PAD + 6;
    return box;
  });
  const bands = after.map(({ node, y, height }, i) => [
    node.origins.length > 1 &&
      svg("rect", { x: 0, y: y - PAD, width: 1080, height: height + 2 * PAD, rx: 8,
        class: "band" }),
    numberedDot(682, y + height / 2, i + 1, node.class),
  ]);
  return canvas(1080, y + PORT + 2, "The graph before and after fusion",
    svg("marker", { id: "arrow", viewBox: "0 0 6 6", refX: 6, refY: 3, markerWidth: 6,
      markerHeight: 6, orient: "auto" },
      svg("path", { d: "M0 0L6 3L0 6z" })),
    bands, drawSide(before, BEFORE, "As written", y), drawSide(after, AFTER, "Fused", y));
}
