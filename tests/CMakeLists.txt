find_package(GTest REQUIRED)
set(CMAKE_POSITION_INDEPENDENT_CODE OFF) # -fPIC and -fPIE cannot share a precompiled header

# Every test may include "tests/support/*.h" and the library's private headers, and is told where
# the sources (FUSELET_SOURCE_DIR) and the command (FUSELET_COMMAND) are.
file(GLOB sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${sources})
target_link_libraries(test_support PUBLIC fuselet::ops fuselet_private GTest::gmock_main)
target_compile_options(test_support PUBLIC -O0) # tests spend their time in the library
target_compile_definitions(test_support PUBLIC
  FUSELET_SOURCE_DIR="${PROJECT_SOURCE_DIR}" FUSELET_COMMAND="${PROJECT_BINARY_DIR}/fuselet")
if(CMAKE_CXX_FLAGS MATCHES -fsanitize)
  target_compile_definitions(test_support PUBLIC FUSELET_SANITIZED)
endif()
target_precompile_headers(test_support PRIVATE
  <gmock/gmock.h> <Eigen/Core> <fmt/format.h> <complex> <filesystem> <fstream> <random> <thread>)

# The C++ files of tests/a/b become the program a_b_test, which is one entry of ctest, named a/b.
function(fuselet_test folder)
  string(REPLACE "/" "_" target ${folder}_test)
  file(GLOB sources ${folder}/*.cpp)
  add_executable(${target} ${sources})
  target_link_libraries(${target} PRIVATE test_support)
  if(NOT folder MATCHES "^ops")
    target_link_libraries(${target} PRIVATE fuselet::fuselet nlohmann_json::nlohmann_json)
  endif()
  if(folder MATCHES "^cli")
    add_dependencies(${target} fuselet_cli)
  endif()
  target_precompile_headers(${target} REUSE_FROM test_support)
  add_test(NAME ${folder} COMMAND ${target} --gtest_brief=1 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()

# A folder is found by the *_test.cpp files in it.
file(GLOB_RECURSE folders CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(FILTER folders INCLUDE REGEX "_test\\.cpp$")
list(TRANSFORM folders REPLACE "/[^/]*$" "")
list(REMOVE_DUPLICATES folders)
if(FUSELET_OPS_ONLY)
  list(FILTER folders INCLUDE REGEX "^ops")
else()
  find_package(nlohmann_json 3.11 REQUIRED)
endif()
foreach(folder ${folders})
  fuselet_test(${folder})
endforeach()

# Sanitizers take minutes to compile emulated vectors; they see the same kernels on real ones.
target_compile_options(fuselet_portable PRIVATE -fno-sanitize=all)

if(FUSELET_FUZZ)
  add_subdirectory(fuzz)
endif()
