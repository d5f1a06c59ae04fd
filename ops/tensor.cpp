#include <fmt/format.h>

#include <algorithm>

#include "fuselet/ops/matrix.h"
#include "ops/support.h"

namespace fuselet {

size_t size_of(DType dtype) {
  static constexpr std::array<uint8_t, 12> kSizes{4, 2, 2, 8, 1, 2, 4, 8, 1, 2, 4, 8};
  return kSizes[size_t(dtype)];
}

std::string_view name_of(DType dtype) {
  static constexpr std::array kNames{"f32", "f16", "bf16", "f64", "i8",  "i16",
                                     "i32", "i64", "u8",   "u16", "u32", "u64"};
  return kNames[size_t(dtype)];
}

Dims::Dims(std::span<const size_t> sizes) : rank_(sizes.size()) {
  require(rank_ <= sizes_.size(), "a tensor has {} dimensions, but at most {} are supported", rank_,
          sizes_.size());
  std::ranges::copy(sizes, sizes_.begin());
}

size_t Dims::count() const {
  size_t count = 1;
  for (const size_t size : *this) count = checked_product(count, size);
  return count;
}

Dims Dims::dense_strides() const {
  Dims strides = *this;
  size_t stride = 1;
  for (size_t axis = rank_; axis-- > 0;) {
    strides.sizes_[axis] = stride;
    stride *= sizes_[axis];
  }
  return strides;
}

std::string Dims::text() const { return fmt::format("[{}]", fmt::join(*this, ", ")); }

size_t ops::row_stride(const Dims& shape, const Dims& strides) {
  require(shape.rank() > 0 && shape.rank() == strides.rank(),
          "a tensor needs at least one dimension, and a stride for each");
  if (const auto stride = even_row_stride(shape, strides)) return *stride;
  fail("a tensor of shape {} with strides {} is not made of contiguous, evenly spaced rows",
       shape.text(), strides.text());
}

std::optional<size_t> ops::even_row_stride(const Dims& shape, const Dims& strides) {
  if (shape.rank() == 0) return std::nullopt;
  const size_t last = shape.rank() - 1;
  if (shape.count() == 0) return shape[last];
  if (shape[last] > 1 && strides[last] != 1) return std::nullopt;
  size_t stride = shape[last];
  size_t rows = 1;
  for (size_t axis = last; axis-- > 0;) {
    if (shape[axis] == 1) continue;
    if (rows == 1) stride = strides[axis];
    const bool forward = ptrdiff_t(stride) >= ptrdiff_t(shape[last]);
    if (strides[axis] != stride * rows || !forward) return std::nullopt;
    rows *= shape[axis];
  }
  return stride;
}

}  // namespace fuselet
