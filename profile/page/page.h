#pragma once

#include <string_view>

namespace fuselet::profiler {

/// page.html with the style sheet and the scripts of this folder in it. CMake writes the function.
std::string_view page_template();

}  // namespace fuselet::profiler
