#pragma once

#include <filesystem>

#include "models/weights/named.h"

namespace fuselet::models {

struct SafetensorsEntry {
  /// As the file spells it. Only a tensor that is used must be of a type that we read.
  std::string dtype;
  std::vector<size_t> shape;
  std::string_view bytes;

  ConstTensor tensor() const;
};
std::map<std::string, SafetensorsEntry> parse_safetensors(std::string_view file);

/// `path` is a safetensors file, the index of several, or a model folder that holds either.
std::shared_ptr<NamedWeights> open_safetensors(const std::filesystem::path& path,
                                               const std::string& prefix);

}  // namespace fuselet::models
