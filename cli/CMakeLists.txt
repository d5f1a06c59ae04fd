find_package(CLI11 2.1 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
add_executable(fuselet_cli command.cpp info.cpp inspect.cpp io.cpp main.cpp measure.cpp
  run.cpp text.cpp)
set_target_properties(fuselet_cli PROPERTIES
  OUTPUT_NAME fuselet RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0) # all templates, and no work
target_compile_definitions(fuselet_cli PRIVATE FUSELET_VERSION="${PROJECT_VERSION}")
target_link_libraries(fuselet_cli PRIVATE
  fuselet::fuselet fuselet_private CLI11::CLI11 nlohmann_json::nlohmann_json)
