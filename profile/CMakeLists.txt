fuselet_layer(profile bench.cpp explain.cpp limits.cpp pass.cpp profile.cpp report.cpp)
find_package(nlohmann_json 3.11 REQUIRED)
target_link_libraries(fuselet_profile PUBLIC fuselet_models
  PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
