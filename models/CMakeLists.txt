# Builds the YAML files of a folder into the library, as embedded_<folder>().
function(fuselet_embed folder)
  file(GLOB files CONFIGURE_DEPENDS ${folder}/*.yaml)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  foreach(file IN LISTS files)
    cmake_path(GET file STEM name)
    file(READ ${file} text)
    string(APPEND entries "{\"${name}\", R\"yaml(${text})yaml\"},\n")
  endforeach()
  file(CONFIGURE OUTPUT embedded_${folder}.cpp @ONLY CONTENT [[
#include "models/yaml/embedded.h"
std::span<const fuselet::models::EmbeddedFile> fuselet::models::embedded_@folder@() {
  static constexpr EmbeddedFile kFiles[] = {@entries@};
  return kFiles;
}
]])
  target_sources(fuselet_models PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded_${folder}.cpp)
endfunction()

fuselet_layer(models
  builder.cpp call_tensors.cpp loader.cpp model.cpp quantize.cpp session.cpp
  checkpoint/checkpoint.cpp checkpoint/family.cpp checkpoint/hub.cpp gguf/file.cpp gguf/header.cpp
  files/file.cpp files/json.cpp files/npy.cpp files/output_file.cpp
  weights/named.cpp weights/random.cpp weights/safetensors.cpp
  yaml/block.cpp yaml/document.cpp yaml/expression.cpp yaml/expression_parser.cpp yaml/library.cpp
  yaml/node_order.cpp yaml/scope.cpp)
fuselet_embed(blocks)
fuselet_embed(families)

find_package(nlohmann_json 3.11 REQUIRED)
find_package(yaml-cpp 0.7 REQUIRED)
target_link_libraries(fuselet_models PUBLIC fuselet_fusion PRIVATE
  $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>
  $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp>)
add_subdirectory(text)
