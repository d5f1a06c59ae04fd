# One block of GPT-2, whose weights are stored [in, out] with Q, K and V merged.
name: gpt2_block
params: {hidden: 768, heads: 12, ffn: 4 * hidden, eps: 1e-5}
inputs:
  x: hidden
nodes:
  norm1: {op: layer_norm, in: x, weight: ln_1.weight, bias: ln_1.bias, eps: eps}
  qkv:   {op: linear, in: norm1, weight: attn.c_attn.weight, bias: true, transposed: true,
          out: 3 * hidden}
  q:     {op: slice, in: qkv, start: 0, size: hidden}
  k:     {op: slice, in: qkv, start: hidden, size: hidden}
  v:     {op: slice, in: qkv, start: 2 * hidden, size: hidden}
  attn:  {op: attention, in: [q, k, v], head_dim: hidden / heads, causal: true}
  proj:  {op: linear, in: attn, weight: attn.c_proj.weight, bias: true, transposed: true, out: hidden}
  h:     {op: add, in: [x, proj]}
  norm2: {op: layer_norm, in: h, weight: ln_2.weight, bias: ln_2.bias, eps: eps}
  mlp:   {op: ffn, in: norm2, prefix: mlp., up_name: c_fc, down_name: c_proj, transposed: true,
          width: ffn, activation: gelu_tanh}
  y:     {op: add, in: [h, mlp]}
outputs: [y]
