// Rows of int16 for attention. Each is scaled to a fixed Euclidean length, which bounds its dot
// products however the values are spread, so that no sum overflows int32.
#pragma once

#include "ops/kernels/simd.h"

namespace fuselet::ops::FUSELET_ISA {

/// Of queries, keys and weights.
inline constexpr float kNarrowLength = 32760;
/// A block's 256 weights add up to at most 16 times their length, which leaves 12 bits for values.
inline constexpr float kNarrowValueLength = 4095;
static_assert(kKeyBlock <= 256);

HWY_NOINLINE inline double length_in_double(const float* x, size_t count) {
  double squares = 0;
  for (size_t i = 0; i < count; ++i) squares += double(x[i]) * x[i];
  return __builtin_sqrt(squares);
}

/// What a row is multiplied by, and the inverse. That is NaN for a row that is not finite.
struct NarrowScale {
  float factor = 0;
  float unit = 0;

  /// `squares` add up to those of the row.
  HWY_INLINE NarrowScale(const float* x, size_t count, Vec squares, float length) {
    const float sum = sum_lanes(squares);
    if (HWY_LIKELY(sum > 1e-25F && sum < 1e38F)) {
      unit = __builtin_sqrtf(sum) * (1 / length);
    } else {
      unit = float(length_in_double(x, count) / length);
      if (unit == kInfinity) unit = __builtin_nanf("");
    }
    factor = unit > 0 ? 1 / unit : 0;
  }
};

/// Writes whole vectors, padded with zeros. `to` may be `x`.
HWY_INLINE void write_narrow(const float* x, size_t count, float factor, void* to) {
  for_vectors(0, count, [&](size_t i, auto step) FUSELET_LAMBDA {
    const auto bits = hn::BitCast(kWords, round_product(step.load(x + i), splat(factor)));
    hn::StoreU(hn::TruncateTo(kHalves, bits), kHalves, static_cast<uint16_t*>(to) + i);
  });
}

/// Returns the unit.
HWY_INLINE float narrow_row(const float* x, size_t count, float length, void* to) {
  Vec squares = zero();
  for_vectors(0, count, [&](size_t i, auto step) FUSELET_LAMBDA {
    const Vec v = step.load(x + i);
    squares = hn::MulAdd(v, v, squares);
  });
  const NarrowScale scale(x, count, squares, length);
  write_narrow(x, count, scale.factor, to);
  return scale.unit;
}

inline void store_narrow(const Heads& heads, const ConstMatrix& k, const ConstMatrix& v,
                         const HeadKeys& to, size_t slot) {
  const size_t lines = key_words(heads);
  const size_t value_dim = heads.value_dim;
  prefetch(k, 0, k.rows, 0, k.width);
  prefetch(v, 0, v.rows, 0, value_dim);
  for (size_t row = 0; row < k.rows; ++row, ++slot) {
    float* lane = to.keys + slot / kPanel * kPanel * lines + slot % kPanel;
    uint16_t key[kRun];
    uint16_t value[kRun];
    lane[(lines - 2) * kPanel] = narrow_row(row_of<float>(k, row), k.width, kNarrowLength, key);
    lane[(lines - 1) * kPanel] =
        narrow_row(row_of<float>(v, row), value_dim, kNarrowValueLength, value);
    for (size_t i = 0; i < lines - 2; ++i) std::memcpy(lane + i * kPanel, key + 2 * i, 4);
    // Halves alone, since another thread may be storing the neighbour.
    auto* half = reinterpret_cast<std::byte*>(to.values + (slot - slot % 2) * value_words(heads));
    for (size_t i = 0; i < value_dim; ++i) std::memcpy(half + 4 * i + slot % 2 * 2, value + i, 2);
  }
}

}  // namespace fuselet::ops::FUSELET_ISA
