# One decoder layer of a LLaMA-style model. The defaults are SmolLM2-135M's.
name: llama_layer
params: {hidden: 576, heads: 9, kv_heads: 3, head_dim: 64, ffn: 1536, eps: 1e-5, theta: 100000}
inputs:
  x: hidden
nodes:
  norm1: {op: rms_norm, in: x, weight: input_layernorm.weight, eps: eps}
  attn:  {op: self_attention, in: norm1, prefix: self_attn., causal: true,
          heads: heads, kv_heads: kv_heads, head_dim: head_dim, theta: theta}
  h:     {op: add, in: [x, attn]}
  norm2: {op: rms_norm, in: h, weight: post_attention_layernorm.weight, eps: eps}
  mlp:   {op: gated_ffn, in: norm2, prefix: mlp., width: ffn}
  y:     {op: add, in: [h, mlp]}
outputs: [y]
