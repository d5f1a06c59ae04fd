#pragma once

#include "fuselet/tensor.h"

namespace fuselet::models {

struct NpyContents {
  /// Views the file's bytes.
  ConstTensor tensor;
  bool big_endian = false;
};
NpyContents parse_npy(std::string_view bytes);

}  // namespace fuselet::models
