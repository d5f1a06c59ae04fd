# down(activation(up(x)))
params:
  width: required
  activation: gelu
  bias: true
  transposed: false
  up_name: up_proj
  down_name: down_proj
inputs:
  x: any
nodes:
  up:  {op: linear, in: x, weight: $up_name.weight, bias: bias, transposed: transposed, out: width}
  act: {op: $activation, in: up}
  y:   {op: linear, in: act, weight: $down_name.weight, bias: bias, transposed: transposed,
        out: features(x)}
outputs: [y]
