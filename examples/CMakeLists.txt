add_executable(ops_alone ops_alone.cpp)
target_link_libraries(ops_alone PRIVATE fuselet::ops)
add_test(NAME example.ops_alone COMMAND ops_alone)
if(FUSELET_OPS_ONLY)
  return()
endif()

foreach(example llama_layer profile_fusion run_block)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE fuselet::fuselet)
  add_test(NAME example.${example} COMMAND ${example} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endforeach()

# It needs a model, so tests/real runs it.
add_executable(generate generate.cpp)
target_link_libraries(generate PRIVATE fuselet::fuselet)
