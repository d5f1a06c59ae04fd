# Queries from x attend to a memory of another length. The chain is written out in full here; the
# fusion pass turns it into one kernel all the same.
name: cross_attention
params: {hidden: 512, head_dim: 64}
inputs:
  x: hidden
  memory: {features: hidden, tokens: source}
  keep: {features: 1, tokens: source, default: 1}
nodes:
  h:       {op: layer_norm, in: x, weight: norm.weight, bias: norm.bias}
  q:       {op: linear, in: h, weight: q_proj.weight, out: hidden}
  k:       {op: linear, in: memory, weight: k_proj.weight, out: hidden}
  v:       {op: linear, in: memory, weight: v_proj.weight, out: hidden}
  scores:  {op: scores, in: [q, k], head_dim: head_dim}
  scaled:  {op: scale, in: scores, by: 1 / sqrt(head_dim)}
  masked:  {op: mask, in: [scaled, keep]}
  weights: {op: softmax, in: masked}
  heads:   {op: attend, in: [weights, v], head_dim: head_dim}
  out:     {op: linear, in: heads, weight: o_proj.weight, out: hidden}
  y:       {op: add, in: [x, out]}
outputs: [y]
