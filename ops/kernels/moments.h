// The mean and the spread of a row, over float32's whole range.
#pragma once

#include "ops/kernels/simd.h"

namespace fuselet::ops::FUSELET_ISA {

HWY_INLINE Vec total(const Vec (&chains)[kChains]) {
  return (chains[0] + chains[1]) + (chains[2] + chains[3]);
}

template <class T>
HWY_INLINE Moments sum_of_squares(const T* x, size_t count) {
  Vec squares[kChains] = {zero(), zero(), zero(), zero()};
  size_t i = 0;
  for (; i + kStride <= count; i += kStride) {
    FUSELET_UNROLL
    for (size_t c = 0; c < kChains; ++c) {
      const Vec v = load(x + i + c * kLanes);
      squares[c] = hn::MulAdd(v, v, squares[c]);
    }
  }
  for_vectors(i, count, [&](size_t at, auto step) FUSELET_LAMBDA {
    const Vec v = step.load(x + at);
    squares[0] = hn::MulAdd(v, v, squares[0]);
  });
  return {0, sum_lanes(total(squares))};
}

/// Welford's recurrence in each lane, on x − shift so that a large mean costs no precision. The
/// shift is a mean of several elements, since any one of them may be an outlier.
template <class T>
HWY_INLINE Moments welford(const T* x, size_t count) {
  const size_t sample = smaller(count, 64);
  Vec sum = zero();
  for_vectors(0, sample,
              [&](size_t at, auto step) FUSELET_LAMBDA { sum = sum + step.load(x + at); });
  const Vec shift = splat(sum_lanes(sum) / float(sample));

  Vec means[kChains] = {zero(), zero(), zero(), zero()};
  Vec squares[kChains] = {zero(), zero(), zero(), zero()};
  float seen = 0;
  size_t i = 0;
  for (; i + kStride <= count; i += kStride) {
    seen += 1;
    const Vec weight = splat(1 / seen);
    FUSELET_UNROLL
    for (size_t c = 0; c < kChains; ++c) {
      const Vec v = load(x + i + c * kLanes) - shift;
      const Vec delta = v - means[c];
      means[c] = hn::MulAdd(delta, weight, means[c]);
      squares[c] = hn::MulAdd(delta, v - means[c], squares[c]);
    }
  }

  // Merge the lanes, and the few elements that are left, about their common mean.
  sum = total(means) * splat(seen);
  for_vectors(i, count, [&](size_t at, auto step) FUSELET_LAMBDA {
    sum = sum + step.fill(step.load(x + at) - shift, zero());
  });
  const Vec mean = splat(sum_lanes(sum) / float(count));
  FUSELET_UNROLL
  for (size_t c = 0; c < kChains; ++c) {
    const Vec delta = means[c] - mean;
    squares[c] = hn::MulAdd(delta * splat(seen), delta, squares[c]);
  }
  for_vectors(i, count, [&](size_t at, auto step) FUSELET_LAMBDA {
    const Vec delta = step.fill(step.load(x + at) - shift - mean, zero());
    squares[0] = hn::MulAdd(delta, delta, squares[0]);
  });
  return {double(hn::GetLane(shift)) + hn::GetLane(mean), sum_lanes(total(squares))};
}

template <class T>
HWY_NOINLINE Moments moments_in_double(const T* x, size_t count, bool centred) {
  const auto at = [&](size_t i) { return double(hn::GetLane(Tail{1}.load(x + i))); };
  Moments moments{};
  for (size_t i = 0; centred && i < count; ++i) moments.mean += at(i);
  moments.mean /= double(count);
  for (size_t i = 0; i < count; ++i) {
    moments.squares += (at(i) - moments.mean) * (at(i) - moments.mean);
  }
  return moments;
}

template <class T>
HWY_INLINE Moments moments_of(const T* x, size_t count, bool centred, float eps) {
  const Moments moments = centred ? welford(x, count) : sum_of_squares(x, count);
  // Squares overflow and underflow float32 long before the values do.
  const bool in_range = moments.squares < 1e38 && moments.squares + eps > 1e-25;
  return HWY_LIKELY(in_range) ? moments : moments_in_double(x, count, centred);
}

}  // namespace fuselet::ops::FUSELET_ISA
