// Builds elements and formats figures. Strings only ever become text nodes, never markup.

const builder = (create) => (tag, attributes, ...children) => {
  const element = create(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
};
const html = builder((tag) => document.createElement(tag));
const svg = builder((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));

const label = (x, y, text, anchor = "start", style = "") =>
  svg("text", { x, y, "text-anchor": anchor, class: style }, text);
const tooltip = (...lines) => svg("title", {}, lines.filter(Boolean).join("\n"));
const canvas = (width, height, description, ...children) =>
  svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": description },
    children);
const numberedDot = (x, y, number, style) => [
  svg("circle", { cx: x, cy: y, r: 9, class: `solid ${style}` }),
  label(x, y + 4, `${number}`, "middle", "number"),
];

const sum = (values) => values.reduce((a, b) => a + b, 0);
const figure = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 });
const percent = (part, decimals = 0) => `${(100 * part).toFixed(decimals)}%`;
const times = (repeats) => (repeats > 1 ? ` ×${repeats}` : "");
const duration = (ms) =>
  ms >= 1000 ? `${figure(ms / 1000)} s` : ms >= 1 ? `${figure(ms)} ms` : `${figure(ms * 1000)} µs`;

function size(bytes) {
  const unit = Math.min(4, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${figure(bytes / 1024 ** unit)} ${["B", "KiB", "MiB", "GiB", "TiB"][unit]}`;
}

const gflops = (node) => node.modelled_flops / node.median_ms / 1e6;
const ofLimit = (node) => `${percent(node.share_of_limit)} of the ${node.bound} limit`;
const nodeTooltip = (node) =>
  tooltip(node.name + times(node.repeats), node.op, node.shape, node.place,
    node.bound && `${duration(node.median_ms)} in ${node.precision}, ${ofLimit(node)}`);
