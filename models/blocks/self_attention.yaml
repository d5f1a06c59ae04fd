# Projections, optional per-head norms and rope, attention, and the output projection.
params:
  heads: required
  kv_heads: heads
  head_dim: features(x) / heads
  causal: false
  window: null
  scale: null
  softcap: null
  alibi: false
  theta: null           # null: no rope
  pairs: half
  rotary_dim: null
  scaling: null
  qk_norm: false        # RMSNorm of each head of q and k, before rope
  eps: 1e-5
  weight_offset: 0
  bias: false
  out_bias: bias
  q_name: q_proj
  k_name: k_proj
  v_name: v_proj
  out_name: o_proj
inputs:
  x: any
  keep: {features: 1, optional: true}
x-norm: &norm {op: rms_norm, group: head_dim, eps: eps, weight_offset: weight_offset, when: qk_norm}
x-rope: &rope {op: rope, head_dim: head_dim, theta: theta, pairs: pairs, rotary_dim: rotary_dim,
               scaling: scaling, when: theta != null}
nodes:
  q_proj: {op: linear, in: x, weight: $q_name.weight, bias: bias, out: heads * head_dim}
  k_proj: {op: linear, in: x, weight: $k_name.weight, bias: bias, out: kv_heads * head_dim}
  v:      {op: linear, in: x, weight: $v_name.weight, bias: bias, out: kv_heads * head_dim}
  q_norm: {<<: *norm, in: q_proj, weight: q_norm.weight}
  k_norm: {<<: *norm, in: k_proj, weight: k_norm.weight}
  q:      {<<: *rope, in: q_norm}
  k:      {<<: *rope, in: k_norm}
  heads:  {op: attention, in: [q, k, v, keep], head_dim: head_dim, scale: scale, softcap: softcap,
           alibi: alibi, causal: causal, window: window}
  y:      {op: linear, in: heads, weight: $out_name.weight, bias: out_bias, out: features(x)}
outputs: [y]
