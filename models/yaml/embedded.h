#pragma once

#include <span>
#include <string_view>

namespace fuselet::models {

/// A YAML file of models/ that is built into the library.
struct EmbeddedFile {
  std::string_view name;
  std::string_view text;
};
std::span<const EmbeddedFile> embedded_blocks();
std::span<const EmbeddedFile> embedded_families();

}  // namespace fuselet::models
