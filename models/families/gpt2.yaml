# LayerNorm, learned positions, and weights that are stored [in, out].
extends: _common
config:
  vocab_size: 50257
  n_positions: 1024
  n_embd: 768
  n_layer: 12
  n_head: 12
  n_inner: null
  activation_function: gelu_new
  layer_norm_epsilon: 1e-5
  scale_attn_weights: true
  scale_attn_by_inverse_layer_idx: false
  tie_word_embeddings: true
supported:
  activation_function: activations
params:
  activation: activations[activation_function]
  scale: 1 / sqrt(n_embd / n_head) if scale_attn_weights else 1
  transposed: true
  context_length: n_positions
weights:
  prefixes: [transformer.]
  tied: {lm_head.weight: wte.weight}

x-norm: &norm {op: layer_norm, bias: true, eps: layer_norm_epsilon}
blocks:
  layer:
    inputs: {x: any}
    nodes:
      norm1: {<<: *norm, in: x, weight: ln_1.weight}
      attn:  {op: merged_attention, in: norm1, prefix: attn., qkv_name: c_attn, out_name: c_proj,
              heads: n_head, bias: true, transposed: transposed,
              scale: scale / (i + 1) if scale_attn_by_inverse_layer_idx else scale}
      h:     {op: add, in: [x, attn]}
      norm2: {<<: *norm, in: h, weight: ln_2.weight}
      mlp:   {op: ffn, in: norm2, prefix: mlp., up_name: c_fc, down_name: c_proj,
              width: "n_inner ?? 4 * n_embd", activation: activation, transposed: transposed}
      y:     {op: add, in: [h, mlp]}
    outputs: [y]
nodes:
  tokens:    {op: embedding, in: ids, weight: wte.weight, rows: vocab_size, out: n_embd}
  positions: {op: positions, in: ids}
  places:    {op: embedding, in: positions, weight: wpe.weight, rows: n_positions, out: n_embd}
  placed:    {op: add, in: [tokens, places]}
  layers:    {op: layer, in: placed, repeat: n_layer, prefix: h.$i.}
  norm:      {<<: *norm, in: layers, weight: ln_f.weight}
  logits:    {op: linear, in: norm, weight: lm_head.weight, out: vocab_size}
outputs: [logits]

gguf:
  config:
    vocab_size: shape['token_embd.weight'][0]
    n_positions: key['context_length']
    n_embd: key['embedding_length']
    n_layer: key['block_count']
    n_head: key['attention.head_count']
    n_inner: key['feed_forward_length']
    layer_norm_epsilon: key['attention.layer_norm_epsilon']
  params:
    transposed: false
  names:
    wte: token_embd
    wpe: position_embd
    h: blk
    ln_1: attn_norm
    attn.c_attn: attn_qkv
    attn.c_proj: attn_output
    ln_2: ffn_norm
    mlp.c_fc: ffn_up
    mlp.c_proj: ffn_down
    ln_f: output_norm
    lm_head: output
