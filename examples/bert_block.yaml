# One post-norm encoder block. The defaults are all-MiniLM-L6-v2's.
name: bert_block
params: {hidden: 384, heads: 12, ffn: 1536, eps: 1e-12}
inputs:
  x: hidden
  keep: {features: 1, default: 1, optional: true}   # 0 marks padding
nodes:
  attn: {op: self_attention, in: [x, keep], prefix: attention., heads: heads, bias: true,
         q_name: self.query, k_name: self.key, v_name: self.value, out_name: output.dense}
  sum1: {op: add, in: [x, attn]}
  h:    {op: layer_norm, in: sum1, weight: attention.output.LayerNorm.weight, bias: true, eps: eps}
  mlp:  {op: ffn, in: h, width: ffn, up_name: intermediate.dense, down_name: output.dense}
  sum2: {op: add, in: [h, mlp]}
  y:    {op: layer_norm, in: sum2, weight: output.LayerNorm.weight, bias: true, eps: eps}
outputs: [y]
