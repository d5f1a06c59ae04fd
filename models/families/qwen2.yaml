# Qwen2 and 2.5: biases on Q, K and V, and optionally a window on the later layers.
extends: _decoder
config:
  num_key_value_heads: {default: 32, nullable: true}
  max_position_embeddings: 32768
  use_sliding_window: false
  sliding_window: {default: 4096, nullable: true}
  max_window_layers: 28
  layer_types: null
blocks:
  layer:
    params:
      slides: i >= max_window_layers if layer_types == null
              else layer_types[i] == 'sliding_attention'
    nodes:
      attn:
        bias: true
        out_bias: false
        window: sliding_window if use_sliding_window and slides else null
