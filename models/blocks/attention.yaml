# The chain that the fusion pass turns into one online-softmax kernel.
params:
  head_dim: required
  value_dim: head_dim
  scale: 1 / sqrt(head_dim)
  softcap: null
  alibi: false
  causal: false
  window: null
inputs:
  q: any
  k: any
  v: any
  keep: {features: 1, optional: true}
nodes:
  scores:  {op: scores, in: [q, k], head_dim: head_dim}
  scaled:  {op: scale, in: scores, by: scale, when: scale != 1}
  capped:  {op: softcap, in: scaled, cap: softcap, when: softcap != null}
  sloped:  {op: alibi, in: capped, when: alibi}
  masked:  {op: mask, in: [sloped, keep], causal: causal, window: window,
            when: causal or window != null or features(keep) > 0}
  weights: {op: softmax, in: masked}
  y:       {op: attend, in: [weights, v], head_dim: value_dim}
outputs: [y]
