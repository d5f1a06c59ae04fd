# Phi-3, 3.5 and 4: Llama with merged weights, and a rope that may turn only a part of each head.
extends: _decoder
config:
  max_position_embeddings: 4096
  original_max_position_embeddings: {default: 4096, nullable: true}
  rms_norm_eps: 1e-5
  sliding_window: null
supported:
  rope_type: [default, longrope]
  partial_rotary: any
params:
  spelled: rope.rope_type ?? rope.type ?? 'default'
  rope_type: ('longrope' if spelled in ['su', 'yarn'] else spelled)
blocks:
  layer:
    nodes:
      attn:    {op: merged_attention, in: norm1, prefix: self_attn., window: sliding_window,
                heads: num_attention_heads, kv_heads: kv_heads, head_dim: head_size,
                theta: theta, rotary_dim: rotary_dim, scaling: scaling}
      gate_up: {op: linear, in: norm2, weight: mlp.gate_up_proj.weight, out: 2 * intermediate_size}
      gate:    {op: slice, in: gate_up, start: 0, size: intermediate_size}
      up:      {op: slice, in: gate_up, start: intermediate_size, size: intermediate_size}
      act:     {op: $activation, in: gate}
      gated:   {op: mul, in: [act, up]}
      mlp:     {op: linear, in: gated, weight: mlp.down_proj.weight, out: hidden_size}
gguf:
  config:
    sliding_window: null if key['attention.sliding_window'] == 0
                    else key['attention.sliding_window']
    original_max_position_embeddings: key['rope.scaling.original_context_length']
    rope_scaling:
      rope_type: ('longrope' if 'rope_factors_long.weight' in values else 'default')
      long_factor: values['rope_factors_long.weight']
      short_factor: values['rope_factors_short.weight']
      attention_factor: key['rope.scaling.attn_factor']
  values: [rope_factors_long.weight, rope_factors_short.weight]
  names:
    self_attn.qkv_proj: attn_qkv
    mlp.gate_up_proj: ffn_up
