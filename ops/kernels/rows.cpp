// The norms, alone and while rows are packed for a product.
#include "ops/kernels/simd.h"

namespace fuselet::ops::FUSELET_ISA {
namespace {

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

/// A short row waits for this. Only AVX-512's estimate is exact to float32 after one Newton step.
HWY_INLINE float inverse_root(double square) {
  if (HWY_TARGET != HWY_AVX3 || square < 1e-30 || square > 1e30) {
    return float(1 / __builtin_sqrt(square));
  }
  const float root = hn::GetLane(hn::ApproximateReciprocalSqrt(splat(float(square))));
  return root * (1.5F - 0.5F * float(square) * root * root);
}

class Normalizer {
 public:
  HWY_INLINE Normalizer(const Norm& norm, const Moments& moments, size_t count)
      : gain_(norm.gain.empty() ? nullptr : norm.gain.data()),
        bias_(norm.bias.empty() ? nullptr : norm.bias.data()),
        centred_(norm.centred),
        mean_high_(float(moments.mean)),
        mean_low_(float(moments.mean - mean_high_)),
        factor_(inverse_root(moments.squares * (1 / double(count)) + norm.eps)) {}

  /// Writes features `first` to `end` of `x` to the start of `y`, and prefetches those of `next`
  /// unless it is null.
  template <class T>
  HWY_INLINE void write(const T* x, size_t first, size_t end, T* y, const T* next = nullptr) const {
    const Normalizer self = *this;  // in registers, where stores to y cannot touch it
    for_vectors(first, end, [&](size_t i, auto step) FUSELET_LAMBDA {
      if (next != nullptr) __builtin_prefetch(next + i);
      Vec v = step.load(x + i);
      if (self.centred_) v = v - splat(self.mean_high_) - splat(self.mean_low_);
      v = v * splat(self.factor_);
      if (self.gain_ != nullptr) v = v * step.load(self.gain_ + i);
      if (self.bias_ != nullptr) v = v + step.load(self.bias_ + i);
      step.store(v, y + (i - first));
    });
  }

 private:
  const float* gain_;
  const float* bias_;
  bool centred_;
  float mean_high_;
  float mean_low_;
  float factor_;
};

void normalize(const ConstMatrix& x, const Norm& norm, const Matrix& y, const Moments* known,
               size_t count) {
  const size_t group = norm.group != 0 ? norm.group : x.width;
  with_type(x.dtype, [&]<class T>(T) {
    for (size_t row = 0; row < x.rows; ++row) {
      for (size_t first = 0; first < x.width; first += group) {
        const T* from = row_of<T>(x, row) + first;
        const Normalizer normalizer =
            known != nullptr
                ? Normalizer(norm, *known, count)
                : Normalizer(norm, moments_of(from, group, norm.centred, norm.eps), group);
        normalizer.write(from, 0, group, row_of<T>(y, row) + first);
      }
    }
  });
}

Moments moments(const ConstMatrix& row, bool centred) {
  Moments result{};
  with_type(row.dtype,
            [&]<class T>(T) { result = moments_of(row_of<T>(row, 0), row.width, centred, 0); });
  return result;
}

/// Lane i of the result is the reduction of `vectors[i]`. Those from `Count` on repeat them.
template <size_t Count, class Reduce>
HWY_INLINE Ints reduce_each(Ints (&vectors)[Count], const Reduce& reduce) {
  FUSELET_UNROLL
  for (int round = 1; round <= __builtin_ctz(kLanes); ++round) {
    FUSELET_UNROLL
    for (size_t i = 0; i < (Count + 1) / 2; ++i) {
      if (i > 0 && i >= Count >> round) break;
      const Ints low = vectors[2 * i];
      const Ints high = Count >> round == 0 ? low : vectors[2 * i + 1];
      vectors[i] = reduce(hn::ConcatEven(kInts, high, low), hn::ConcatOdd(kInts, high, low));
    }
  }
  return vectors[0];
}

/// So many blocks share their reductions.
constexpr size_t kBlocksAtOnce = kLanes < kRun / kBlock ? kLanes : kRun / kBlock;

/// Rounds at most kBlocksAtOnce blocks to places that lie `stride` apart. A NaN or an infinity
/// makes its block's products NaN.
HWY_INLINE void quantize(const float* x, size_t blocks, ActivationBlock* to, size_t stride) {
  constexpr size_t kVectors = kBlock / kLanes;
  const hn::Rebind<uint8_t, Floats> bytes;
  Ints parts[kBlocksAtOnce];
  FUSELET_UNROLL
  for (size_t b = 0; b < kBlocksAtOnce; ++b) {
    parts[b] = hn::Zero(kInts);  // as integers, NaN is the largest
    FUSELET_UNROLL
    for (size_t v = 0; v < kVectors; ++v) {
      if (b >= blocks) break;
      parts[b] = hn::Max(parts[b], hn::BitCast(kInts, hn::Abs(load(x + b * kBlock + v * kLanes))));
    }
  }
  const Ints largest = reduce_each(parts, [](Ints a, Ints b) { return hn::Max(a, b); });
  const Vec scale = hn::BitCast(kFloats, largest) * splat(1.0F / 127);
  float inverses[kLanes];
  store(reciprocal_or_zero(scale), inverses);

  FUSELET_UNROLL
  for (size_t b = 0; b < kBlocksAtOnce; ++b) {
    // Both sums share one reduction: that of the first half lies in the upper 16 bits.
    parts[b] = hn::Zero(kInts);
    FUSELET_UNROLL
    for (size_t v = 0; v < kVectors; ++v) {
      if (b >= blocks) break;
      const Ints codes = round_product(load(x + b * kBlock + v * kLanes), splat(inverses[b]));
      hn::StoreU(hn::TruncateTo(bytes, hn::BitCast(kWords, codes)), bytes,
                 reinterpret_cast<uint8_t*>(to[b * stride].codes) + v * kLanes);
      parts[b] = parts[b] - (v < kVectors / 2 ? codes + hn::ShiftLeft<16>(codes) : codes);
    }
  }
  const Ints both = reduce_each(parts, [](Ints a, Ints b) { return a + b; });
  const Ints negated = hn::ShiftRight<16>(hn::ShiftLeft<16>(both));
  int32_t fields[4][kLanes];
  store_words(hn::BitCast(kInts, scale), fields[0]);
  store_words(hn::BitCast(kInts, hn::Neg(scale) * hn::ConvertTo(kFloats, negated)), fields[1]);
  store_words(negated, fields[2]);
  store_words(hn::ShiftRight<16>(both - negated), fields[3]);
  for (size_t b = 0; b < blocks; ++b, to += stride) {
    std::memcpy(&to->scale, &fields[0][b], sizeof(float));
    std::memcpy(&to->sum, &fields[1][b], sizeof(float));
    to->negated_sum = fields[2][b];
    to->negated_half_sum = fields[3][b];
  }
}

void pack_rows(const ConstMatrix& x, const Norm* norm, float* packed, ActivationBlock* blocks,
               const Matrix& copy) {
  const size_t width = x.width;
  const size_t rows = x.rows;
  for (size_t row = 0; row < rows; ++row) {
    const auto* from = row_of<float>(x, row);
    const auto* next = row_after<float>(x, row);
    const auto for_runs = [&](const auto& write) FUSELET_LAMBDA {
      for (size_t first = 0; first < width; first += kRun) {
        const size_t count = smaller(kRun, width - first);
        HWY_ALIGN float unpacked[kRun];
        float* to =
            packed != nullptr ? packed + (first / kRun * rows + row) * kRunStride : unpacked;
        write(first, count, to);
        // Weights are read in pairs, or in blocks.
        for (size_t i = count; i % kBlock != 0; ++i) to[i] = 0;
        for (size_t i = 0; blocks != nullptr && i < count; i += kBlocksAtOnce * kBlock) {
          quantize(to + i, smaller(kBlocksAtOnce, parts_of(count - i, kBlock)),
                   blocks + (first + i) / kBlock * rows + row, rows);
        }
      }
    };
    if (norm == nullptr) {
      for_runs([&](size_t first, size_t count, float* to) FUSELET_LAMBDA {
        for_vectors(0, count, [&](size_t i, auto step) FUSELET_LAMBDA {
          __builtin_prefetch(next + first + i);
          step.store(step.load(from + first + i), to + i);
        });
      });
      continue;
    }
    const Normalizer normalizer(*norm, moments_of(from, width, norm->centred, norm->eps), width);
    for_runs([&](size_t first, size_t count, float* to)
                 FUSELET_LAMBDA { normalizer.write(from, first, first + count, to, next); });
    if (copy.data != nullptr) normalizer.write(from, 0, width, row_of<float>(copy, row));
  }
}

}  // namespace

constinit const RowKernels kRowKernels{normalize, moments, pack_rows};

}  // namespace fuselet::ops::FUSELET_ISA
