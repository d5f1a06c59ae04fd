# down(activation(gate(x)) · up(x))
params:
  width: required
  activation: silu
  bias: false
  gate_name: gate_proj
  up_name: up_proj
  down_name: down_proj
inputs:
  x: any
nodes:
  gate:  {op: linear, in: x, weight: $gate_name.weight, bias: bias, out: width}
  up:    {op: linear, in: x, weight: $up_name.weight, bias: bias, out: width}
  act:   {op: $activation, in: gate}
  gated: {op: mul, in: [act, up]}
  y:     {op: linear, in: gated, weight: $down_name.weight, bias: bias, out: features(x)}
outputs: [y]
