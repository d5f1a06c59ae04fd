# One Gemma 2 block: four norms with gains stored less 1, capped scores, and a sliding window on
# every other layer. The defaults are Gemma 2 2B's.
name: gemma2_block
params:
  hidden: 2304
  heads: 8
  kv_heads: 4
  head_dim: 256
  ffn: 9216
  layer: 0
  window: 4096 if layer % 2 == 0 else null
inputs:
  x: hidden
x-norm: &norm {op: rms_norm, weight_offset: 1, eps: 1e-6}
nodes:
  norm1: {<<: *norm, in: x, weight: input_layernorm.weight}
  attn:  {op: self_attention, in: norm1, prefix: self_attn., causal: true, window: window,
          heads: heads, kv_heads: kv_heads, head_dim: head_dim, theta: 10000, softcap: 50}
  norm2: {<<: *norm, in: attn, weight: post_attention_layernorm.weight}
  h:     {op: add, in: [x, norm2]}
  norm3: {<<: *norm, in: h, weight: pre_feedforward_layernorm.weight}
  mlp:   {op: gated_ffn, in: norm3, prefix: mlp., width: ffn, activation: gelu_tanh}
  norm4: {<<: *norm, in: mlp, weight: post_feedforward_layernorm.weight}
  y:     {op: add, in: [h, norm4]}
outputs: [y]
