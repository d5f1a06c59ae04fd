// Softmax of whole rows, and of the parts of a long one.
#include "ops/kernels/math.h"

namespace fuselet::ops::FUSELET_ISA {
namespace {

/// With no finite score, any finite shift makes every exponential 0.
HWY_INLINE Vec shift_for(float max) { return splat(max == -kInfinity ? 0 : max); }

/// The difference is already rounded, so a base of 2 costs it no more than it has lost.
HWY_INLINE Vec exp_of_difference(Vec x, Vec max) {
  return exp2_negative((x - max) * splat(kLog2E));
}

// Float32 results keep their exponentials between the two halves. 16-bit ones would be rounded
// twice, so they are worked out again.
template <class T>
constexpr bool kKeepsExponentials = std::is_same_v<T, float>;

template <class T>
HWY_INLINE Exponentials exponentials_of(const T* x, size_t count, T* y, const T* next_x,
                                        const T* next_y) {
  const float max = row_max(x, count);
  const Vec shift = shift_for(max);
  Vec sum = zero();
  size_t i = 0;
  // Several are worked out before any is stored, so that their long chains can be interleaved.
  for (; i + kStride <= count; i += kStride) {
    Vec e[kChains];
    FUSELET_UNROLL
    for (size_t c = 0; c < kChains; ++c) {
      __builtin_prefetch(next_x + i + c * kLanes);
      __builtin_prefetch(next_y + i + c * kLanes, 1);
      e[c] = exp_of_difference(load(x + i + c * kLanes), shift);
    }
    FUSELET_UNROLL
    for (size_t c = 0; c < kChains; ++c) {
      sum = sum + e[c];  // in order, so that hidden scores at a row's end change no bit
      if constexpr (kKeepsExponentials<T>) store(e[c], y + i + c * kLanes);
    }
  }
  for_vectors(i, count, [&](size_t at, auto step) FUSELET_LAMBDA {
    const Vec e = step.fill(exp_of_difference(step.load(x + at), shift), zero());
    sum = sum + e;
    if constexpr (kKeepsExponentials<T>) step.store(e, y + at);
  });
  return {max, sum_lanes(sum)};
}

template <class T>
HWY_INLINE void scale_exponentials(const T* x, size_t count, float max, float factor, T* y) {
  for_vectors(0, count, [&](size_t i, auto step) FUSELET_LAMBDA {
    const Vec e = kKeepsExponentials<T> ? step.load(y + i)
                                        : exp_of_difference(step.load(x + i), shift_for(max));
    step.store(e * splat(factor), y + i);
  });
}

void softmax(const ConstMatrix& x, const Matrix& y) {
  with_type(x.dtype, [&]<class T>(T) {
    for (size_t row = 0; row < x.rows; ++row) {
      const T* from = row_of<T>(x, row);
      T* to = row_of<T>(y, row);
      const Exponentials all =
          exponentials_of(from, x.width, to, row_after<T>(x, row), row_after<T>(y, row));
      scale_exponentials(from, x.width, all.max, all.sum == 0 ? 0 : 1 / all.sum, to);
    }
  });
}

Exponentials exponentials(const ConstMatrix& row, const Matrix& y) {
  Exponentials result{};
  with_type(row.dtype, [&]<class T>(T) {
    result = exponentials_of(row_of<T>(row, 0), row.width, row_of<T>(y, 0), row_of<T>(row, 0),
                             row_of<T>(y, 0));
  });
  return result;
}

void finish_softmax(const ConstMatrix& row, float max, float factor, const Matrix& y) {
  with_type(row.dtype, [&]<class T>(T) {
    scale_exponentials(row_of<T>(row, 0), row.width, max, factor, row_of<T>(y, 0));
  });
}

}  // namespace

constinit const SoftmaxKernels kSoftmaxKernels{softmax, exponentials, finish_softmax};

}  // namespace fuselet::ops::FUSELET_ISA
