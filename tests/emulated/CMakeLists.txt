# tests/ops as one static program that needs no library of the machine that it is for.
cmake_minimum_required(VERSION 3.25)
project(fuselet_emulated LANGUAGES CXX)

# These stand in for the packages that fuselet looks for.
foreach(package tbb fmt)
  file(WRITE ${CMAKE_FIND_PACKAGE_REDIRECTS_DIR}/${package}-config.cmake "")
  file(WRITE ${CMAKE_FIND_PACKAGE_REDIRECTS_DIR}/${package}-config-version.cmake
    "set(PACKAGE_VERSION_COMPATIBLE TRUE)")
endforeach()
add_library(TBB::tbb INTERFACE IMPORTED)
target_include_directories(TBB::tbb INTERFACE ../support/plain_threads)
target_compile_definitions(TBB::tbb INTERFACE PLAIN_THREADS=1)
file(CONFIGURE OUTPUT fmt.cpp CONTENT "#define FMT_HEADER_ONLY\n#include <fmt/format.h>\n")
add_library(fmt STATIC ${PROJECT_BINARY_DIR}/fmt.cpp)
target_compile_options(fmt PRIVATE -O0 -fkeep-inline-functions)
add_library(fmt::fmt ALIAS fmt)

set(FUSELET_OPS_ONLY ON)
add_subdirectory(../.. fuselet)

set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
set(google /usr/src/googletest)
add_library(google OBJECT ${google}/googletest/src/gtest-all.cc
  ${google}/googlemock/src/gmock-all.cc ${google}/googlemock/src/gmock_main.cc)
target_include_directories(google PRIVATE ${google}/googletest ${google}/googlemock)

file(GLOB sources CONFIGURE_DEPENDS ../ops/*.cpp ../support/support.cpp)
add_executable(ops_test ${sources})
set_target_properties(google ops_test PROPERTIES UNITY_BUILD ON COMPILE_OPTIONS -O0)
target_link_libraries(ops_test PRIVATE google fuselet::ops fuselet_private)
target_link_options(ops_test PRIVATE -static -s)
