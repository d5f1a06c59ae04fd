x-norm: &norm {op: layer_norm, weight: n.weight, bias: true}
params: {d: 8, act: gelu}
inputs: {ids: {type: int}, keep: {features: 1, default: 1}}
blocks:
  twice: {inputs: {x: any}, nodes: {y: {op: scale, in: x, by: d / 4}}, outputs: y}
nodes:
  e: {op: embedding, in: ids, weight: e, rows: 5, out: d}
  n: {<<: *norm, in: e}
  l: {op: linear, in: n, weight: l.weight, bias: true, out: 2 * d}
  a: {op: slice, in: l, start: 0, size: d}
  b: {op: slice, in: l, start: d, size: d}
  r: {op: rope, in: a, head_dim: 4, pairs: adjacent}
  s: {op: scores, in: [r, b], head_dim: 4}
  t: {op: alibi, in: s}
  m: {op: mask, in: [t, keep], causal: true, window: 2}
  p: {op: softmax, in: m}
  o: {op: attend, in: [p, b], head_dim: 4}
  g: {op: $act, in: o, when: d > 2}
  c: {op: concat, in: [g, n]}
  y: {op: twice, in: c, repeat: 2, prefix: h.$i.}
outputs: [y, n]
