// Highway's vectors, for the one instruction set that this file is being compiled for.
// Kernels call no inline function from outside FUSELET_ISA's namespace unless it is always
// inlined: the linker could hand such a copy, wide instructions and all, to baseline code.
#pragma once

#include <hwy/highway.h>

#include <cstring>

#include "ops/kernels/table.h"

#if HWY_TARGET == HWY_EMU128
#include <Eigen/Core>
#endif

#define FUSELET_UNROLL _Pragma("GCC unroll 32")
#define FUSELET_LAMBDA __attribute__((always_inline))

namespace fuselet::ops::FUSELET_ISA {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Words = hn::RebindToUnsigned<Floats>;
using Halves = hn::Rebind<uint16_t, Floats>;
using Vec = hn::Vec<Floats>;
using Ints = hn::Vec<hn::RebindToSigned<Floats>>;
inline constexpr Floats kFloats;
inline constexpr hn::RebindToSigned<Floats> kInts;
inline constexpr Words kWords;
inline constexpr Halves kHalves;
inline constexpr size_t kLanes = hn::MaxLanes(kFloats);
inline constexpr float kInfinity = __builtin_inff();

// Independent sums that hide the latency of an addition.
constexpr size_t kChains = 4;
constexpr size_t kStride = kChains * kLanes;

// The register tile of products, and how many vectors of sums fit in the register file beside
// their operands.
inline constexpr size_t kTileRows = HWY_TARGET == HWY_EMU128 ? 2 : 6;
inline constexpr size_t kTileSums = HWY_TARGET == HWY_EMU128 ? 8 : HWY_TARGET == HWY_AVX2 ? 12 : 24;
static_assert(kTileRows <= kMaxTileRows);

enum class F16 : uint16_t {};
enum class BF16 : uint16_t {};

HWY_INLINE size_t smaller(size_t a, size_t b) { return a < b ? a : b; }
HWY_INLINE constexpr size_t larger(size_t a, size_t b) { return a < b ? b : a; }
HWY_INLINE size_t parts_of(size_t total, size_t part) { return (total + part - 1) / part; }

HWY_INLINE Vec splat(float value) { return hn::Set(kFloats, value); }
HWY_INLINE Vec zero() { return hn::Zero(kFloats); }
HWY_INLINE float sum_lanes(Vec v) { return hn::GetLane(hn::SumOfLanes(kFloats, v)); }
HWY_INLINE float max_lanes(Vec v) { return hn::GetLane(hn::MaxOfLanes(kFloats, v)); }

HWY_INLINE Vec load(const float* from) { return hn::LoadU(kFloats, from); }
HWY_INLINE void store(Vec v, float* to) { hn::StoreU(v, kFloats, to); }

HWY_INLINE Vec reciprocal_or_zero(Vec v) { return hn::IfThenZeroElse(v == zero(), splat(1) / v); }

/// v · factor to the nearest whole number, which must be under 2^22.
HWY_INLINE Ints round_product(Vec v, Vec factor) {
  const Vec shift = splat(0x1.8p23F);
  return hn::BitCast(kInts, hn::MulAdd(v, factor, shift)) - hn::BitCast(kInts, shift);
}

// Narrow integers travel in 32-bit words.
HWY_INLINE Ints load_words(const void* from) {
  return hn::LoadU(kInts, static_cast<const int32_t*>(from));
}
HWY_INLINE void store_words(Ints v, void* to) { hn::StoreU(v, kInts, static_cast<int32_t*>(to)); }
HWY_INLINE Ints splat_word(const void* from) {
  int32_t word = 0;
  std::memcpy(&word, from, sizeof word);
  return hn::Set(kInts, word);
}

HWY_INLINE Vec load(const BF16* from) {
  const auto halves = hn::LoadU(kHalves, reinterpret_cast<const uint16_t*>(from));
  return hn::BitCast(kFloats, hn::ShiftLeft<16>(hn::PromoteTo(kWords, halves)));
}

// Highway's own conversion truncates.
HWY_INLINE void store(Vec v, BF16* to) {
  const auto bits = hn::BitCast(kWords, v);
  const auto odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(kWords, 1));
  const auto rounded = hn::ShiftRight<16>(bits + odd + hn::Set(kWords, 0x7FFF));
  const auto result =
      hn::IfThenElse(hn::RebindMask(kWords, hn::IsNaN(v)), hn::Set(kWords, 0x7FC0), rounded);
  hn::StoreU(hn::TruncateTo(kHalves, result), kHalves, reinterpret_cast<uint16_t*>(to));
}

#if HWY_TARGET == HWY_EMU128
// Highway's emulation of f16 knows neither rounding nor infinity.
HWY_INLINE Vec load(const F16* from) {
  Eigen::half halves[kLanes];
  std::memcpy(static_cast<void*>(halves), from, sizeof halves);
  float values[kLanes];
  for (size_t i = 0; i < kLanes; ++i) values[i] = halves[i];
  return load(values);
}
HWY_INLINE void store(Vec v, F16* to) {
  float values[kLanes];
  store(v, values);
  Eigen::half halves[kLanes];
  for (size_t i = 0; i < kLanes; ++i) halves[i] = Eigen::half(values[i]);
  std::memcpy(to, halves, sizeof halves);
}
#else
inline constexpr hn::Rebind<hwy::float16_t, Floats> kFloat16s;
HWY_INLINE Vec load(const F16* from) {
  const auto halves = hn::LoadU(kHalves, reinterpret_cast<const uint16_t*>(from));
  return hn::PromoteTo(kFloats, hn::BitCast(kFloat16s, halves));
}
HWY_INLINE void store(Vec v, F16* to) {
  hn::StoreU(hn::BitCast(kHalves, hn::DemoteTo(kFloat16s, v)), kHalves,
             reinterpret_cast<uint16_t*>(to));
}
#endif

/// A step of a loop over whole vectors.
struct Whole {
  template <class T>
  HWY_INLINE Vec load(const T* from) const {
    return FUSELET_ISA::load(from);
  }
  template <class T>
  HWY_INLINE void store(Vec v, T* to) const {
    FUSELET_ISA::store(v, to);
  }
  HWY_INLINE Vec fill(Vec v, Vec /*padding*/) const { return v; }
};

/// The last step, of fewer than kLanes elements. It touches nothing past them, and loads zeros.
struct Tail {
  size_t count;

  template <class T>
  HWY_INLINE Vec load(const T* from) const {
    if constexpr (!HWY_MEM_OPS_MIGHT_FAULT && std::is_same_v<T, float>) {
      return hn::MaskedLoad(hn::FirstN(kFloats, count), kFloats, from);
    } else {
      T buffer[kLanes] = {};
      // As bytes, since weights in a file need not be aligned.
      std::memcpy(buffer, static_cast<const void*>(from), count * sizeof(T));
      return FUSELET_ISA::load(buffer);
    }
  }
  template <class T>
  HWY_INLINE void store(Vec v, T* to) const {
    if constexpr (!HWY_MEM_OPS_MIGHT_FAULT && std::is_same_v<T, float>) {
      hn::BlendedStore(v, hn::FirstN(kFloats, count), kFloats, to);
    } else {
      T buffer[kLanes];
      FUSELET_ISA::store(v, buffer);
      std::memcpy(static_cast<void*>(to), buffer, count * sizeof(T));
    }
  }
  /// Replaces the lanes past the end.
  HWY_INLINE Vec fill(Vec v, Vec padding) const {
    return hn::IfThenElse(hn::FirstN(kFloats, count), v, padding);
  }
};

/// Calls `body(index, Whole or Tail)` over elements `first` to `end`.
template <class Body>
HWY_INLINE void for_vectors(size_t first, size_t end, const Body& body) {
  size_t i = first;
  for (; i + kLanes <= end; i += kLanes) body(i, Whole{});
  if (i < end) body(i, Tail{end - i});
}

/// Calls `body(T{})` with the element type of f32, f16 or bf16.
template <class Body>
HWY_INLINE void with_type(DType dtype, const Body& body) {
  if (dtype == DType::f32) return body(float{});
  if (dtype == DType::f16) return body(F16{});
  body(BF16{});
}

template <class T>
HWY_INLINE const T* row_of(const ConstMatrix& matrix, size_t row) {
  return static_cast<const T*>(matrix.data) + row * matrix.stride;
}
template <class T>
HWY_INLINE T* row_of(const Matrix& matrix, size_t row) {
  return static_cast<T*>(matrix.data) + row * matrix.stride;
}

/// The one to prefetch: the last row stands for the one after it.
template <class T>
HWY_INLINE const T* row_after(const ConstMatrix& x, size_t row) {
  return row_of<T>(x, smaller(row + 1, x.rows - 1));
}

/// Asks for some columns of some f32 rows, if the matrix has data.
template <bool ForWriting = false>
HWY_INLINE void prefetch(const ConstMatrix& matrix, size_t row, size_t rows, size_t column,
                         size_t columns) {
  if (matrix.data == nullptr) return;
  for (const float* from = row_of<float>(matrix, row) + column; rows-- > 0; from += matrix.stride) {
    for (size_t i = 0; i < columns; i += 16) __builtin_prefetch(from + i, ForWriting);
  }
}

extern const RowKernels kRowKernels;
extern const SoftmaxKernels kSoftmaxKernels;
extern const ElementKernels kElementKernels;
extern const ProductKernels kProductKernels;
extern const PairingKernels kPairingKernels;
extern const IntegerKernels kIntegerKernels;
extern const AttentionKernels kAttentionKernels;

}  // namespace fuselet::ops::FUSELET_ISA
