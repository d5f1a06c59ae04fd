# The fuzzer is steered by the code that reads files and builds graphs, and not by the kernels.
foreach(layer runtime fusion models)
  target_compile_options(fuselet_${layer} PRIVATE -fsanitize=fuzzer-no-link)
endforeach()

add_executable(fuzzer targets.cpp)
target_link_libraries(fuzzer PRIVATE fuselet::fuselet fuselet_private)
target_compile_options(fuzzer PRIVATE -O0)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
