fuselet_layer(runtime
  batch.cpp executor.cpp graph.cpp interpreter.cpp messages.cpp op_kinds.cpp param.cpp planner.cpp
  program.cpp stepper.cpp timing.cpp weights.cpp
  nodes/attention.cpp nodes/layout.cpp nodes/linear.cpp nodes/lookup.cpp nodes/rope_spec.cpp
  nodes/steps.cpp)
target_link_libraries(fuselet_runtime PUBLIC fuselet_ops)
