#pragma once

#include <filesystem>

#include "fuselet/param.h"

namespace fuselet::models {

/// Refuses duplicate keys and deep nesting.
Param parse_json(std::string_view text);
Param read_json(const std::filesystem::path& path);

}  // namespace fuselet::models
