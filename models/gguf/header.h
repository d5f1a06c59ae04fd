// The layout of one GGUF file, versions 2 and 3.
#pragma once

#include "fuselet/param.h"
#include "models/files/file.h"
#include "runtime/weights.h"

namespace fuselet::models {

struct GgufTensor {
  /// The number of its ggml type. Only a tensor that is used must be of a type that we read.
  uint32_t type = 0;
  /// Outermost first, which is the reverse of the file's order.
  Dims shape;
  /// Empty if we do not read its type.
  std::string_view bytes;
  std::shared_ptr<const MappedFile> file;

  std::string type_name() const;
  runtime::StoredWeight weight() const;
};

/// Views of the file's bytes. Whoever mapped them sets `file`, here and in each tensor.
struct GgufHeader {
  /// Each value as it is stored, after the number of its type.
  std::map<std::string, std::string_view> metadata;
  std::map<std::string, GgufTensor> tensors;
  std::shared_ptr<const MappedFile> file;

  Param find(const std::string& key) const;
};

GgufHeader parse_gguf(std::string_view file);

}  // namespace fuselet::models
