# A decoder with RMSNorm, rope and a gated feed-forward: Llama and all that followed it.
extends: _common
config:
  vocab_size: required
  hidden_size: required
  intermediate_size: required
  num_hidden_layers: required
  num_attention_heads: required
  num_key_value_heads: null
  head_dim: null
  max_position_embeddings: required
  hidden_act: silu
  rms_norm_eps: 1e-6
  tie_word_embeddings: false
  rope_parameters: null   # transformers 5 keeps all of rope here, and 4 in the keys below
  rope_scaling: null
  rope_theta: 10000
  partial_rotary_factor: null
  original_max_position_embeddings: null
supported:
  hidden_act: activations
  rope_type: [default, linear, llama3, yarn, longrope]
  partial_rotary: 1
  layer_types: [full_attention, sliding_attention]
  num_local_experts: 0
  is_causal: true
  no_rope_layers: null
params:
  kv_heads: num_key_value_heads ?? num_attention_heads
  head_size: head_dim ?? floor(hidden_size / num_attention_heads)
  activation: activations[hidden_act]
  rope: rope_scaling if len(rope_scaling ?? []) > 0 else rope_parameters
  rope_type: rope.rope_type ?? rope.type ?? 'default'
  theta: rope.rope_theta ?? rope_theta
  partial_rotary: rope.partial_rotary_factor ?? partial_rotary_factor ?? 1
  rotary_dim: floor(head_size * partial_rotary)
  trained_length: original_max_position_embeddings ?? rope.original_max_position_embeddings
                  ?? max_position_embeddings
  scaling: rope | settled
  settled: {rope_type: rope_type, rope_theta: null, partial_rotary_factor: null,
            original_max_position_embeddings: trained_length,
            max_position_embeddings: max_position_embeddings}
  # People turn YaRN on without raising max_position_embeddings.
  yarn_length: floor(trained_length * (rope.factor ?? 1)) if rope_type == 'yarn' else 0
  context_length: max(max_position_embeddings, yarn_length)
weights:
  prefixes: [model.]
  tied: {lm_head.weight: embed_tokens.weight}

x-norm: &norm {op: rms_norm, eps: rms_norm_eps}
blocks:
  layer:
    inputs: {x: any}
    nodes:
      norm1: {<<: *norm, in: x, weight: input_layernorm.weight}
      attn:  {op: self_attention, in: norm1, prefix: self_attn., causal: true,
              heads: num_attention_heads, kv_heads: kv_heads, head_dim: head_size,
              theta: theta, rotary_dim: rotary_dim, scaling: scaling}
      h:     {op: add, in: [x, attn]}
      norm2: {<<: *norm, in: h, weight: post_attention_layernorm.weight}
      mlp:   {op: gated_ffn, in: norm2, prefix: mlp., width: intermediate_size,
              activation: activation}
      y:     {op: add, in: [h, mlp]}
    outputs: [y]
nodes:
  tokens: {op: embedding, in: ids, weight: embed_tokens.weight, rows: vocab_size, out: hidden_size}
  layers: {op: layer, in: tokens, repeat: num_hidden_layers, prefix: layers.$i.}
  norm:   {<<: *norm, in: layers, weight: norm.weight}
  logits: {op: linear, in: norm, weight: lm_head.weight, out: vocab_size}
outputs: [logits]

gguf:
  config:
    vocab_size: shape['token_embd.weight'][0]
    hidden_size: key['embedding_length']
    intermediate_size: key['feed_forward_length']
    num_hidden_layers: key['block_count']
    num_attention_heads: key['attention.head_count']
    num_key_value_heads: key['attention.head_count_kv']
    head_dim: key['attention.key_length']
    max_position_embeddings: key['context_length']
    rms_norm_eps: key['attention.layer_norm_rms_epsilon']
    num_local_experts: key['expert_count']
    is_causal: key['attention.causal']
    no_rope_layers: key['attention.rope_pattern']
    tie_word_embeddings: true
    rope_theta: key['rope.freq_base'] ?? 10000
    rope_scaling:
      type: key['rope.scaling.type'] ?? 'linear'
      rope_type: ('default' if key['rope.scaling.type'] == 'none' else null)
      factor: key['rope.scaling.factor'] ?? key['rope.scale_linear'] ?? 1
      original_max_position_embeddings: key['rope.scaling.original_context_length']
      attention_factor: key['rope.scaling.yarn_attn_factor']
      beta_fast: key['rope.scaling.yarn_beta_fast']
      beta_slow: key['rope.scaling.yarn_beta_slow']
      truncate: key['rope.scaling.yarn_truncate']
      extrapolation_factor: key['rope.scaling.yarn_ext_factor']
      divisors: values['rope_freqs.weight']
  params:
    rotary_dim: key['rope.dimension_count'] ?? head_size
  values: [rope_freqs.weight]
  names:
    embed_tokens: token_embd
    layers: blk
    input_layernorm: attn_norm
    self_attn.q_proj: attn_q
    self_attn.k_proj: attn_k
    self_attn.v_proj: attn_v
    self_attn.o_proj: attn_output
    self_attn.q_norm: attn_q_norm
    self_attn.k_norm: attn_k_norm
    post_attention_layernorm: ffn_norm
    mlp.gate_proj: ffn_gate
    mlp.up_proj: ffn_up
    mlp.down_proj: ffn_down
    norm: output_norm
    lm_head: output
