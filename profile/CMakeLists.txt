# The page's styles and scripts go into page.html, and that into the library.
foreach(part style.css elements.js graph.js charts.js report.js page.html)
  file(READ page/${part} ${part})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/${part})
endforeach()
string(CONFIGURE "${page.html}" page @ONLY)
file(CONFIGURE OUTPUT page.cpp @ONLY CONTENT [[
#include "profile/page/page.h"
std::string_view fuselet::profiler::page_template() { return R"page(@page@)page"; }
]])

fuselet_layer(profile
  bench.cpp check.cpp explain.cpp json.cpp limits.cpp outline.cpp pass.cpp profile.cpp speedup.cpp
  survey.cpp terminal.cpp ${CMAKE_CURRENT_BINARY_DIR}/page.cpp)
find_package(nlohmann_json 3.11 REQUIRED)
target_link_libraries(fuselet_profile PUBLIC fuselet_models
  PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
