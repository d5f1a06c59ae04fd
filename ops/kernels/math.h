// Elementary functions of vectors. The polynomials are minimax fits, lowest power first. Each
// function passes NaN on, and gives its limit at ±∞.
#pragma once

#include "ops/kernels/simd.h"

namespace fuselet::ops::FUSELET_ISA {

inline constexpr float kLog2E = 1.44269504F;

template <size_t N>
HWY_INLINE Vec polynomial(Vec x, const float (&coefficients)[N]) {
  Vec sum = splat(coefficients[N - 1]);
  FUSELET_UNROLL
  for (size_t i = 2; i <= N; ++i) sum = hn::MulAdd(sum, x, splat(coefficients[N - i]));
  return sum;
}

// Adding this rounds to a whole number n, and leaves n's biased exponent in the low bits.
inline constexpr float kRounder = 0x1.8p23F + 127;

HWY_INLINE Vec power_of_two(Vec rounded) {
  return hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(kWords, rounded)));
}

/// e^x / 2^n, by Cody–Waite reduction: n times the first part of ln 2 is exact.
HWY_INLINE Vec exp_fraction(Vec x, Vec n) {
  const Vec r = hn::NegMulAdd(n, splat(-2.12194440e-4F), hn::NegMulAdd(n, splat(0.693359375F), x));
  return polynomial(
      r, {1.0F, 1.0F, 0.49999994F, 0.166665211F, 0.0416682586F, 0.00836866628F, 0.00138212356F});
}

/// For x ≤ 0.
HWY_INLINE Vec exp_negative(Vec x) {
  const Vec rounded = hn::MulAdd(x, splat(kLog2E), splat(kRounder));
  const Vec result = exp_fraction(x, rounded - splat(kRounder)) * power_of_two(rounded);
  return hn::IfThenZeroElse(x < splat(-87.5F), result);
}

HWY_INLINE Vec exp(Vec x) {
  const Vec rounded = hn::MulAdd(x, splat(kLog2E), splat(kRounder));
  // 2^128 is no float, though some of the results that need it are.
  const Vec spare = hn::IfThenElseZero(x > zero(), splat(1));
  const Vec result = exp_fraction(x, rounded - splat(kRounder)) * (spare + splat(1)) *
                     power_of_two(rounded - spare);
  return hn::IfThenElse(x > splat(89), splat(kInfinity),
                        hn::IfThenZeroElse(x < splat(-87.5F), result));
}

/// 2^x for x ≤ 0, within 3 ulp, at two thirds of the cost of exp_negative.
HWY_INLINE Vec exp2_negative(Vec x) {
  const auto of_fraction = [](Vec fraction) FUSELET_LAMBDA {
    return polynomial(fraction, {1.0F, 0.693146974F, 0.240222426F, 0.0555073247F, 0.00967149293F,
                                 0.00132637443F});
  };
#if HWY_TARGET == HWY_AVX3
  // The same steps, in instructions that Highway does not offer. They know −∞ and underflow.
  const Vec fraction{_mm512_reduce_ps(x.raw, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC)};
  return Vec{_mm512_scalef_ps(of_fraction(fraction).raw, (x - fraction).raw)};
#else
  const Vec rounded = x + splat(kRounder);
  const Vec result = of_fraction(x - (rounded - splat(kRounder))) * power_of_two(rounded);
  return hn::IfThenZeroElse(x < splat(-126), result);
#endif
}

HWY_INLINE Vec sigmoid(Vec x) {
  const Vec e = exp_negative(hn::Neg(hn::Abs(x)));
  return hn::IfThenElse(x < zero(), e, splat(1)) / (splat(1) + e);
}

HWY_INLINE Vec tanh(Vec x) {
  const Vec size = hn::Abs(x);
  const Vec square = x * x;
  const Vec series = polynomial(
      square, {-0.333332807F, 0.133314058F, -0.0537365153F, 0.0206281673F, -0.0056922962F});
  const Vec e = exp_negative(size * splat(-2));
  const Vec large = splat(1) - (e + e) / (splat(1) + e);
  return hn::CopySignToAbs(
      hn::IfThenElse(size < splat(0.625F), hn::MulAdd(series * square, size, size), large), x);
}

/// The chance that a standard normal variable exceeds x ≥ 0. It is under 1e-9 past 6, and 0 here.
HWY_INLINE Vec normal_tail(Vec x) {
  const Vec log2_tail = polynomial(
      x, {-1.0F, -1.15110731F, -0.459184885F, -0.0525773093F, 0.00718679698F, -0.000227125682F,
          -0.000156306531F, 3.71150527e-05F, -3.71858664e-06F, 1.4664333e-07F});
  return hn::IfThenZeroElse(x > splat(6), exp2_negative(log2_tail));
}

HWY_INLINE Vec erf(Vec x) {
  const Vec size = hn::Abs(x);
  const Vec series = polynomial(x * x, {0.128379151F, -0.376125067F, 0.112819605F, -0.0267720427F,
                                        0.00500137592F, -0.000603366003F});
  const Vec large = hn::NegMulAdd(splat(2), normal_tail(size * splat(1.41421356F)), splat(1));
  const Vec raised = size * splat(16);  // so that an unfused product is never a denormal
  const Vec small = hn::MulAdd(series, raised, raised) * splat(0.0625F);
  return hn::CopySignToAbs(hn::IfThenElse(size < splat(0.875F), small, large), x);
}

/// x · share, which is 0 rather than NaN at x = −∞.
HWY_INLINE Vec gated(Vec x, Vec share) { return hn::IfThenZeroElse(share == zero(), x * share); }

HWY_INLINE Vec silu(Vec x) { return gated(x, sigmoid(x)); }

HWY_INLINE Vec gelu(Vec x) {
  const Vec tail = normal_tail(hn::Abs(x));
  return gated(x, hn::IfThenElse(x < zero(), tail, splat(1) - tail));
}

/// (1 + tanh u) / 2 is sigmoid(2u).
HWY_INLINE Vec gelu_tanh(Vec x) {
  return gated(x, sigmoid(x * polynomial(x * x, {1.59576912F, 0.0713548163F})));
}

/// Of a row of at least one element. It may pass over NaN.
template <class T>
HWY_INLINE float row_max(const T* x, size_t count) {
  const Vec lowest = splat(-kInfinity);
  Vec even = lowest;
  Vec odd = lowest;
  size_t i = 0;
  for (; i + 4 * kLanes <= count; i += 4 * kLanes) {
    even = hn::Max(even, hn::Max(load(x + i), load(x + i + kLanes)));
    odd = hn::Max(odd, hn::Max(load(x + i + 2 * kLanes), load(x + i + 3 * kLanes)));
  }
  for_vectors(i, count, [&](size_t at, auto step) FUSELET_LAMBDA {
    even = hn::Max(even, step.fill(step.load(x + at), lowest));
  });
  return max_lanes(hn::Max(even, odd));
}

}  // namespace fuselet::ops::FUSELET_ISA
