# Llama with a sliding window.
extends: _decoder
config:
  num_key_value_heads: {default: 8, nullable: true}
  max_position_embeddings: 131072
  sliding_window: {default: 4096, nullable: true}
  layer_types: null
blocks:
  layer:
    nodes:
      attn:
        window: null if layer_types[i] == 'full_attention' else sliding_window
