find_package(benchmark REQUIRED)

# The rivals get every instruction that the host has, as they would in a program of their own. The
# renamed namespace keeps this build of Eigen's templates apart from the library's.
add_library(fuselet_rivals OBJECT kernels/rivals.cpp)
target_link_libraries(fuselet_rivals PRIVATE fuselet_private fuselet::ops)
target_compile_definitions(fuselet_rivals PRIVATE Eigen=HostEigen)
target_compile_options(fuselet_rivals PRIVATE $<$<CONFIG:Release>:-O3> -march=native
  $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>) # GCC 12 faults its own AVX-512 header

add_library(fuselet_cases STATIC
  kernels/attention.cpp kernels/case.cpp kernels/linear.cpp kernels/rows.cpp
  $<TARGET_OBJECTS:fuselet_rivals>)
target_link_libraries(fuselet_cases PUBLIC fuselet_private fuselet::fuselet)

add_executable(kernels kernels/main.cpp)
target_link_libraries(kernels PRIVATE fuselet_cases benchmark::benchmark)
add_executable(tune kernels/tune.cpp)
target_link_libraries(tune PRIVATE fuselet_cases)
add_executable(scaling scaling.cpp)
target_link_libraries(scaling PRIVATE fuselet_private fuselet::fuselet)

# The smaller case of each kind, once: that they still run, not how fast.
add_test(NAME bench.kernels COMMAND kernels --benchmark_min_time=0.0001
  "--benchmark_filter=/16x576($|/|x576)|/9x16x64\\+512")
