# Another file as an op, repeated: each turn's output is the next one's first input.
name: bert_stack
params: {layers: 2, hidden: 384, heads: 12, ffn: 1536}
inputs:
  x: hidden
  keep: {features: 1, default: 1}
nodes:
  y: {op: bert_block.yaml, in: [x, keep], repeat: layers, prefix: encoder.layer.$i.,
      hidden: hidden, heads: heads, ffn: ffn}
outputs: [y]
