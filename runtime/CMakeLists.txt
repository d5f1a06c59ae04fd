file(GLOB nodes CONFIGURE_DEPENDS nodes/*.cpp)
fuselet_layer(runtime
  batch.cpp chunker.cpp executor.cpp graph.cpp interpreter.cpp messages.cpp param.cpp planner.cpp
  program.cpp stepper.cpp timing.cpp weights.cpp ${nodes})
target_link_libraries(fuselet_runtime PUBLIC fuselet_ops)
