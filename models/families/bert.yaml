# An encoder with a norm after each sum: BERT, MiniLM, E5 and BGE.
extends: _common
config:
  vocab_size: 30522
  hidden_size: 768
  intermediate_size: 3072
  num_hidden_layers: 12
  num_attention_heads: 12
  max_position_embeddings: 512
  type_vocab_size: 2
  hidden_act: gelu
  layer_norm_eps: 1e-12
supported:
  hidden_act: activations
  position_embedding_type: absolute
  is_decoder: false
params:
  activation: activations[hidden_act]
  context_length: max_position_embeddings
weights:
  prefixes: [bert.]
  names: {LayerNorm.weight: LayerNorm.gamma, LayerNorm.bias: LayerNorm.beta}

inputs:
  types: {type: int, default: 0}     # which sentence of a pair each token is in
  keep: {features: 1, default: 1}    # 0 marks padding
x-norm: &norm {op: layer_norm, bias: true, eps: layer_norm_eps}
x-table: &table {op: embedding, prefix: embeddings., out: hidden_size}
blocks:
  layer:
    inputs: {x: any, keep: 1}
    nodes:
      attn: {op: self_attention, in: [x, keep], prefix: attention., heads: num_attention_heads,
             bias: true, q_name: self.query, k_name: self.key, v_name: self.value,
             out_name: output.dense}
      sum1: {op: add, in: [x, attn]}
      h:    {<<: *norm, in: sum1, weight: attention.output.LayerNorm.weight}
      mlp:  {op: ffn, in: h, width: intermediate_size, activation: activation,
             up_name: intermediate.dense, down_name: output.dense}
      sum2: {op: add, in: [h, mlp]}
      y:    {<<: *norm, in: sum2, weight: output.LayerNorm.weight}
    outputs: [y]
nodes:
  tokens:    {<<: *table, in: ids, weight: word_embeddings.weight, rows: vocab_size}
  kinds:     {<<: *table, in: types, weight: token_type_embeddings.weight, rows: type_vocab_size}
  positions: {op: positions, in: ids}
  places:    {<<: *table, in: positions, weight: position_embeddings.weight,
              rows: max_position_embeddings}
  typed:     {op: add, in: [tokens, kinds]}
  placed:    {op: add, in: [typed, places]}
  norm:      {<<: *norm, in: placed, weight: embeddings.LayerNorm.weight}
  layers:    {op: layer, in: [norm, keep], repeat: num_hidden_layers, prefix: encoder.layer.$i.}
  hidden:    {op: identity, in: layers, when: false}   # only a name
outputs: [hidden]
