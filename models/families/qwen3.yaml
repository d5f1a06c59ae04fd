# Qwen2 with a norm on each head of Q and K in place of the biases.
extends: qwen2
config:
  head_dim: {default: 128, nullable: true}
  attention_bias: false
blocks:
  layer:
    nodes:
      attn: {qk_norm: true, eps: rms_norm_eps, bias: attention_bias, out_bias: attention_bias}
gguf:
  config:
    attention_bias: shape['blk.0.attn_q.bias'] != null
