#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace fuselet {

enum class DType : uint8_t { f32, f16, bf16, f64, i8, i16, i32, i64, u8, u16, u32, u64 };

size_t size_of(DType dtype);
std::string_view name_of(DType dtype);

template <class T>
consteval DType dtype_of() {
  if constexpr (std::is_same_v<T, float>) return DType::f32;
  if constexpr (std::is_same_v<T, double>) return DType::f64;
  constexpr int kWidth = sizeof(T) == 8 ? 3 : sizeof(T) / 2;
  return DType(int(std::is_signed_v<T> ? DType::i8 : DType::u8) + kWidth);
}

/// The sizes or strides of a tensor, outermost first. Holds up to four, without allocating.
class Dims {
 public:
  Dims() = default;
  Dims(std::initializer_list<size_t> sizes) : Dims(std::span(sizes.begin(), sizes.size())) {}
  explicit Dims(std::span<const size_t> sizes);

  size_t rank() const { return rank_; }
  size_t operator[](size_t axis) const { return sizes_[axis]; }
  const size_t* begin() const { return sizes_.data(); }
  const size_t* end() const { return sizes_.data() + rank_; }
  bool operator==(const Dims&) const = default;

  /// The product of the sizes; throws if it overflows.
  size_t count() const;
  /// The strides of a row-major tensor of this shape.
  Dims dense_strides() const;
  /// As in "[3, 576]".
  std::string text() const;

 private:
  std::array<size_t, 4> sizes_{};
  size_t rank_ = 0;
};

/// A view of memory that the caller owns. Strides count elements, and data need not be aligned.
template <class Void>
struct BasicTensor {
  Void* data = nullptr;
  DType dtype = DType::f32;
  Dims shape;
  Dims strides;

  BasicTensor() = default;
  BasicTensor(Void* data, DType dtype, const Dims& shape, const Dims& strides)
      : data(data), dtype(dtype), shape(shape), strides(strides) {}
  BasicTensor(Void* data, DType dtype, const Dims& shape)
      : BasicTensor(data, dtype, shape, shape.dense_strides()) {}
  template <class T>
    requires std::is_arithmetic_v<T>
  BasicTensor(T* data, const Dims& shape)
      : BasicTensor(data, dtype_of<std::remove_const_t<T>>(), shape) {}
  template <class Other>
    requires std::is_convertible_v<Other*, Void*>
  BasicTensor(const BasicTensor<Other>& other)
      : BasicTensor(other.data, other.dtype, other.shape, other.strides) {}
};
using Tensor = BasicTensor<void>;
using ConstTensor = BasicTensor<const void>;

/// A dense float32 tensor that owns its values.
struct Array {
  Dims shape;
  std::vector<float> values;

  Array() = default;
  explicit Array(const Dims& shape);
  operator Tensor() { return {values.data(), shape}; }
  operator ConstTensor() const { return {values.data(), shape}; }
};

}  // namespace fuselet
