cmake_minimum_required(VERSION 3.25)
project(fuselet VERSION 0.1.0 LANGUAGES CXX
  DESCRIPTION "A small C++ runtime for transformer inference on CPUs")

option(FUSELET_BUILD_TESTS "Build the tests, examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(FUSELET_OPS_ONLY "Build the operator library alone" OFF)
option(FUSELET_INSTALL "Add the rules that install the libraries" ${PROJECT_IS_TOP_LEVEL})
option(FUSELET_PYTHON "Build the Python extension, as pip does" OFF)
option(FUSELET_FUZZ "Build the fuzzer, which needs clang" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

find_package(TBB 2021.8 REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(fmt 9 REQUIRED)
find_path(FUSELET_HIGHWAY_INCLUDE hwy/highway.h REQUIRED) # its headers are all that we use

# What our own sources are compiled with, and users never see.
add_library(fuselet_private INTERFACE)
target_include_directories(fuselet_private INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_features(fuselet_private INTERFACE cxx_std_20)
target_compile_options(fuselet_private INTERFACE
  -Wall -Wextra -Wno-missing-field-initializers -fno-semantic-interposition)

# One static library for each folder, with its public headers in include/.
function(fuselet_layer name)
  add_library(fuselet_${name} STATIC ${ARGN})
  set_property(GLOBAL APPEND PROPERTY FUSELET_LAYERS ${name})
  target_compile_features(fuselet_${name} PUBLIC cxx_std_20)
  target_link_libraries(fuselet_${name} PRIVATE $<BUILD_INTERFACE:fuselet_private>)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/include)
    target_include_directories(fuselet_${name} PUBLIC
      $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  endif()
endfunction()

add_subdirectory(ops)
add_library(fuselet::ops ALIAS fuselet_ops)
if(NOT FUSELET_OPS_ONLY)
  add_subdirectory(runtime)
  add_subdirectory(fusion)
  add_subdirectory(models)
  add_subdirectory(profile)
  add_library(fuselet::fuselet ALIAS fuselet_profile)
  if(PROJECT_IS_TOP_LEVEL OR FUSELET_BUILD_TESTS)
    add_subdirectory(cli)
  endif()
endif()
if(FUSELET_PYTHON)
  add_subdirectory(python)
endif()
if(FUSELET_INSTALL)
  include(cmake/install.cmake)
endif()

if(FUSELET_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples)
  if(NOT FUSELET_OPS_ONLY)
    if(NOT CMAKE_CROSSCOMPILING AND NOT CMAKE_CXX_FLAGS MATCHES -fsanitize)
      add_subdirectory(bench)
    endif()
  endif()
endif()
