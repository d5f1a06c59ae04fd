fuselet_layer(ops
  attention.cpp blocks.cpp checks.cpp context.cpp cpu.cpp key_packer.cpp layout.cpp linear.cpp
  memory.cpp packing.cpp quotas.cpp reference.cpp rope.cpp rowwise.cpp team.cpp tensor.cpp
  tuning.cpp)
target_link_libraries(fuselet_ops PRIVATE TBB::tbb fmt::fmt)
target_link_libraries(fuselet_private INTERFACE fmt::fmt Eigen3::Eigen)

# Compiles the kernels for one instruction set; cpu.cpp says when it can run. They are optimised in
# every build type, so that no shared inline function is emitted with wide instructions.
function(fuselet_isa name highway_target)
  add_library(fuselet_${name} OBJECT
    kernels/attention.cpp kernels/elements.cpp kernels/integers.cpp kernels/pairing.cpp
    kernels/products.cpp kernels/rows.cpp kernels/softmax.cpp kernels/table.cpp)
  target_include_directories(fuselet_${name} PRIVATE include)
  target_link_libraries(fuselet_${name} PRIVATE fuselet_private)
  target_include_directories(fuselet_${name} SYSTEM PRIVATE ${FUSELET_HIGHWAY_INCLUDE})
  target_compile_options(fuselet_${name} PRIVATE -O2 -ffp-contract=off -fno-math-errno ${ARGN}
    # Without these g++ reorders unrolled integer sums, and spills them.
    "$<$<CXX_COMPILER_ID:GNU>:-fno-tree-reassoc;-fno-tree-ter>")
  target_compile_definitions(fuselet_${name} PRIVATE
    FUSELET_ISA=${name} FUSELET_HIGHWAY_TARGET=${highway_target} HWY_DISABLE_PCLMUL_AES
    HWY_BROKEN_EMU128=0
    $<IF:$<STREQUAL:${name},portable>,HWY_COMPILE_ONLY_EMU128,HWY_COMPILE_ONLY_STATIC>)
  target_sources(fuselet_ops PRIVATE $<TARGET_OBJECTS:fuselet_${name}>)
endfunction()

# For x86, g++ does not interleave independent chains unless it is asked to.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  set_source_files_properties(kernels/softmax.cpp PROPERTIES
    COMPILE_OPTIONS "-fschedule-insns;-fsched-pressure")
endif()

fuselet_isa(portable HWY_EMU128 -fno-strict-aliasing)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 -mavx2 -mfma -mf16c -mbmi -mbmi2)
  set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni -mprfchw)
  fuselet_isa(avx2 HWY_AVX2 ${avx2} -mtune=haswell)
  fuselet_isa(avx2vnni HWY_AVX2 ${avx2} -mavxvnni -mtune=haswell)
  fuselet_isa(avx512 HWY_AVX3 ${avx512} -mtune=skylake-avx512)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  # Highway 1.0.3 inlines only into code built for the crypto extension, of which nothing is used.
  fuselet_isa(neondot HWY_STATIC_TARGET -march=armv8.2-a+dotprod+crypto)
  fuselet_isa(neon HWY_STATIC_TARGET -march=armv8-a+crypto)
endif()
