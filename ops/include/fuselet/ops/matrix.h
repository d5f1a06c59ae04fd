#pragma once

#include <optional>

#include "fuselet/tensor.h"

namespace fuselet::ops {

/// The distance between the rows of a tensor, if they are contiguous and evenly spaced.
std::optional<size_t> even_row_stride(const Dims& shape, const Dims& strides);
/// The same, or an error.
size_t row_stride(const Dims& shape, const Dims& strides);

/// Rows of adjacent elements, `stride` elements apart: the view that operators work on. A tensor
/// converts to one by folding its leading dimensions. Nothing is copied.
template <class Void>
struct BasicMatrix {
  using Byte = std::conditional_t<std::is_const_v<Void>, const std::byte, std::byte>;

  Void* data = nullptr;
  DType dtype = DType::f32;
  size_t rows = 0;
  size_t width = 0;
  size_t stride = 0;

  BasicMatrix() = default;
  BasicMatrix(Void* data, DType dtype, size_t rows, size_t width, size_t stride)
      : data(data), dtype(dtype), rows(rows), width(width), stride(stride) {}
  template <class T>
    requires std::is_arithmetic_v<T>
  BasicMatrix(T* data, size_t rows, size_t width, size_t stride = 0)
      : BasicMatrix(data, dtype_of<std::remove_const_t<T>>(), rows, width,
                    stride != 0 ? stride : width) {}
  template <class Other>
    requires std::is_convertible_v<Other*, Void*>
  BasicMatrix(const BasicMatrix<Other>& other)
      : BasicMatrix(other.data, other.dtype, other.rows, other.width, other.stride) {}
  template <class Source>
    requires std::is_convertible_v<Source&&, BasicTensor<Void>>
  BasicMatrix(Source&& source) {  // NOLINT(bugprone-forwarding-reference-overload): constrained
    const BasicTensor<Void> tensor = source;
    data = tensor.data;
    dtype = tensor.dtype;
    stride = row_stride(tensor.shape, tensor.strides);
    width = tensor.shape[tensor.shape.rank() - 1];
    rows = Dims(std::span(tensor.shape.begin(), tensor.shape.end() - 1)).count();
  }

  /// `T` must be the element type.
  template <class T = float>
  auto* row(size_t index) const {
    using Element = std::conditional_t<std::is_const_v<Void>, const T, T>;
    return static_cast<Element*>(data) + index * stride;
  }

  BasicMatrix block(size_t first_row, size_t row_count, size_t first_column,
                    size_t column_count) const {
    Byte* start = static_cast<Byte*>(data) + (first_row * stride + first_column) * size_of(dtype);
    return {start, dtype, row_count, column_count, stride};
  }
  BasicMatrix take_rows(size_t first, size_t count) const { return block(first, count, 0, width); }
  BasicMatrix take_columns(size_t first, size_t count) const {
    return block(0, rows, first, count);
  }
};
using Matrix = BasicMatrix<void>;
using ConstMatrix = BasicMatrix<const void>;

/// Memory that an operator may overwrite. Each one that needs any has a function that says how
/// much. Any alignment will do.
using Workspace = std::span<std::byte>;

}  // namespace fuselet::ops
