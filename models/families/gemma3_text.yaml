# Gemma 2 with norms on Q and K in place of the caps. Five layers in six have a window, and a rope
# of their own that is never scaled.
extends: gemma2
config:
  # The larger models' files leave out whatever equals these.
  vocab_size: 262208
  hidden_size: 2304
  intermediate_size: 9216
  num_hidden_layers: 26
  num_attention_heads: 8
  max_position_embeddings: 131072
  attn_logit_softcapping: null
  final_logit_softcapping: null
  sliding_window_pattern: {default: 6, nullable: true}
  rope_theta: 1000000
  rope_local_base_freq: 10000
supported:
  attn_logit_softcapping: null
  local_rope_type: default
  rope_parameters: [full_attention, sliding_attention]
params:
  period: sliding_window_pattern
  rope: rope_parameters.full_attention | rope_scaling
  local_rope: rope_parameters.sliding_attention
  local_rope_type: local_rope.rope_type ?? local_rope.type
  local_theta: local_rope.rope_theta ?? rope_local_base_freq
blocks:
  layer:
    nodes:
      attn: {qk_norm: true, eps: rms_norm_eps, weight_offset: gain_offset,
             theta: local_theta if slides else theta, scaling: null if slides else scaling}
gguf:
  config:
    attn_logit_softcapping: null
    final_logit_softcapping: key['final_logit_softcapping']
    sliding_window: key['attention.sliding_window']
    sliding_window_pattern: 1 if (key['attention.sliding_window'] ?? 0) == 0
                            else key['attention.sliding_window_pattern'] ?? 6
    rope_theta: key['rope.freq_base'] ?? 1000000
    rope_local_base_freq: key['rope.freq_base_swa'] ?? 10000
