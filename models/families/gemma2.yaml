# Four norms in each layer, with gains stored less 1; scaled embeddings; capped scores and logits;
# and a window on every other layer.
extends: _decoder
config:
  num_key_value_heads: {default: 4, nullable: true}
  head_dim: {default: 256, nullable: true}
  max_position_embeddings: 8192
  hidden_activation: {default: gelu_pytorch_tanh, nullable: true}
  tie_word_embeddings: true
  attention_bias: false
  query_pre_attn_scalar: 256
  attn_logit_softcapping: {default: 50, nullable: true}
  final_logit_softcapping: {default: 30, nullable: true}
  sliding_window: {default: 4096, nullable: true}
  layer_types: null
supported:
  hidden_activation: activations
  use_bidirectional_attention: false
params:
  activation: activations[hidden_activation ?? 'gelu_pytorch_tanh']
  gain_offset: 1
  period: 2   # the last of each so many layers has no window

x-norm: &norm {op: rms_norm, eps: rms_norm_eps, weight_offset: gain_offset}
blocks:
  layer:
    params:
      slides: (i + 1) % period != 0 if layer_types == null
              else layer_types[i] == 'sliding_attention'
    nodes:
      norm1: {weight_offset: gain_offset}
      attn:  {bias: attention_bias, scale: 1 / sqrt(query_pre_attn_scalar),
              softcap: attn_logit_softcapping, window: sliding_window if slides else null}
      post1: {<<: *norm, in: attn, weight: post_attention_layernorm.weight}
      h:     {op: add, in: [x, post1]}
      norm2: {<<: *norm, in: h, weight: pre_feedforward_layernorm.weight}
      post2: {<<: *norm, in: mlp, weight: post_feedforward_layernorm.weight}
      y:     {op: add, in: [h, post2]}
nodes:
  scaled: {op: scale, in: tokens, by: sqrt(hidden_size)}
  layers: {in: scaled}
  norm:   {weight_offset: gain_offset}
  head:   {op: linear, in: norm, weight: lm_head.weight, out: vocab_size}
  logits: {op: softcap, in: head, cap: final_logit_softcapping,
           when: final_logit_softcapping != null}

gguf:
  config:
    attn_logit_softcapping: key['attn_logit_softcapping'] ?? 50
    final_logit_softcapping: key['final_logit_softcapping'] ?? 30
    sliding_window: key['attention.sliding_window'] ?? 4096
  params:
    gain_offset: 0   # conversion has added it
    # The file does not say, but only the 27B models, of 46 and 62 layers, depart from the rule.
    query_pre_attn_scalar: hidden_size / num_attention_heads if num_hidden_layers in [46, 62]
                           else head_size
  names:
    post_attention_layernorm: post_attention_norm
    pre_feedforward_layernorm: ffn_norm
    post_feedforward_layernorm: post_ffw_norm
