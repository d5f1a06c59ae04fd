#pragma once

#include <filesystem>
#include <functional>
#include <span>

#include "fuselet/param.h"

namespace fuselet::models {

/// Takes the contents of a large list or mapping as they go by, and leaves null in its place.
struct JsonTap {
  /// The keys that lead to it.
  std::vector<std::string> path;
  /// For keys and texts. `depth` is 1 directly inside it.
  std::function<void(std::string_view text, size_t depth)> on_text;
  /// For every other plain value.
  std::function<void(const Param& value)> on_other;
};

/// Refuses duplicate keys, deep nesting and millions of values.
Param parse_json(std::string_view text, std::span<const JsonTap> taps = {});
Param read_json(const std::filesystem::path& path, std::span<const JsonTap> taps = {});

}  // namespace fuselet::models
