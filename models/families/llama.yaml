# Llama 2 and 3, SmolLM2 and TinyLlama. In GGUF files, Mistral too.
extends: _decoder
config:
  max_position_embeddings: 2048
  attention_bias: false
  mlp_bias: false
params:
  pairs: half
blocks:
  layer:
    nodes:
      attn: {bias: attention_bias, pairs: pairs}
      mlp:  {bias: mlp_bias}
gguf:
  config:
    attention_bias: shape['blk.0.attn_q.bias'] != null
    mlp_bias: shape['blk.0.ffn_up.bias'] != null
  params:
    pairs: adjacent   # conversion interleaves the two halves of each head of Q and K
