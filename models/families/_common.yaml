# What every family starts from.
supported:
  quantization_config: null
  add_cross_attention: false
  per_layer_config: null
params:
  # The op for each activation that a config.json may name.
  activations: {gelu: gelu, gelu_python: gelu, gelu_new: gelu_tanh, gelu_fast: gelu_tanh,
                gelu_pytorch_tanh: gelu_tanh, relu: relu, silu: silu, swish: silu}
inputs:
  ids: {type: int}
blocks:
  # Causal self-attention with one weight for all of Q, then K, then V.
  merged_attention:
    params:
      heads: required
      kv_heads: heads
      head_dim: features(x) / heads
      scale: null
      window: null
      theta: null
      rotary_dim: null
      scaling: null
      bias: false
      transposed: false
      qkv_name: qkv_proj
      out_name: o_proj
    inputs:
      x: any
    x-linear: &linear {op: linear, bias: bias, transposed: transposed}
    x-rope: &rope {op: rope, head_dim: head_dim, theta: theta, rotary_dim: rotary_dim,
                   scaling: scaling, when: theta != null}
    nodes:
      qkv:    {<<: *linear, in: x, weight: $qkv_name.weight, out: (heads + 2 * kv_heads) * head_dim}
      q_proj: {op: slice, in: qkv, start: 0, size: heads * head_dim}
      k_proj: {op: slice, in: qkv, start: heads * head_dim, size: kv_heads * head_dim}
      v:      {op: slice, in: qkv, start: (heads + kv_heads) * head_dim, size: kv_heads * head_dim}
      q:      {<<: *rope, in: q_proj}
      k:      {<<: *rope, in: k_proj}
      heads:  {op: attention, in: [q, k, v], head_dim: head_dim, scale: scale, causal: true,
               window: window}
      y:      {<<: *linear, in: heads, weight: $out_name.weight, out: features(x)}
    outputs: [y]
