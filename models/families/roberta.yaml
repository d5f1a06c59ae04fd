# BERT whose positions start after the padding id, and pass over padding.
extends: bert
config:
  vocab_size: 50265
  pad_token_id: 1
params:
  context_length: max_position_embeddings - pad_token_id - 1
weights:
  prefixes: [roberta.]
nodes:
  positions: {offset: pad_token_id + 1, padding_id: pad_token_id}
