#pragma once

#include "fuselet/ops/formats.h"
#include "fuselet/ops/matrix.h"

namespace fuselet::ops {

/// A view of dense rows of blocks as GGUF files store them, at any alignment.
struct QuantizedMatrix {
  const void* data = nullptr;
  /// One of q4_0 to q6_k.
  Format format = Format::q8_0;
  size_t rows = 0;
  size_t width = 0;

  /// Throws unless the width is a whole number of blocks.
  size_t row_bytes() const;
  /// The same memory as rows of bytes.
  ConstMatrix bytes() const { return {data, DType::u8, rows, row_bytes(), row_bytes()}; }
  QuantizedMatrix take_rows(size_t first, size_t count) const {
    return {bytes().take_rows(first, count).data, format, count, width};
  }
};

}  // namespace fuselet::ops
