// Integer dot products: the only kernel code that is written for each instruction set. Vectors are
// of 32-bit lanes, and each lane sums the products of its own bytes or halves.
#pragma once

#include "ops/kernels/simd.h"

namespace fuselet::ops::FUSELET_ISA {

// Each instruction set defines:
// - dot_halves(sum, a, b), for pairs of int16.
// - kTakesUnsignedBytes. If not, 8-bit codes come as int8, with their zero point already taken off.
// - ByteSum<Bits>, whose add(codes, activations) takes codes of so many bits and int8 activations
//   within ±127. It is called 4 or 8 times, from unrolled loops, and never saturates.

#if HWY_TARGET == HWY_AVX3

// Assembly, because g++ 12 copies the accumulator around each of these intrinsics.
HWY_INLINE Ints dot_halves(Ints sum, Ints a, Ints b) {
  asm("vpdpwssd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
  return sum;
}

inline constexpr bool kTakesUnsignedBytes = true;

template <size_t Bits>
struct ByteSum {
  Ints sum;
  HWY_INLINE void add(Ints codes, Ints activations) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(codes.raw), "v"(activations.raw));
  }
  HWY_INLINE Ints total() const { return sum; }
};

#elif HWY_TARGET == HWY_AVX2

HWY_INLINE Ints dot_halves(Ints sum, Ints a, Ints b) {
  return sum + Ints{_mm256_madd_epi16(a.raw, b.raw)};
}

inline constexpr bool kTakesUnsignedBytes = false;

/// Sums in int16 for as long as that cannot overflow.
template <size_t Bits>
struct ByteSum {
  static constexpr size_t kMostPending = Bits == 8 ? 1 : 128 >> Bits;
  Ints sum;
  Ints pairs{};
  size_t pending = 0;

  HWY_INLINE void add(Ints codes, Ints activations) {
    const __m256i products =
        Bits == 8 ? _mm256_maddubs_epi16(_mm256_abs_epi8(codes.raw),
                                         _mm256_sign_epi8(activations.raw, codes.raw))
                  : _mm256_maddubs_epi16(codes.raw, activations.raw);
    pairs.raw = pending == 0 ? products : _mm256_add_epi16(pairs.raw, products);
    if (++pending < kMostPending) return;
    sum = total();
    pending = 0;
  }
  HWY_INLINE Ints total() const {
    return pending == 0 ? sum : dot_halves(sum, pairs, hn::Set(kInts, 0x10001));
  }
};

#elif HWY_TARGET != HWY_EMU128 && HWY_ARCH_ARM_A64

HWY_INLINE Ints dot_halves(Ints sum, Ints a, Ints b) {
  const int16x8_t x = vreinterpretq_s16_s32(a.raw);
  const int16x8_t y = vreinterpretq_s16_s32(b.raw);
  return sum + Ints(vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y)));
}

inline constexpr bool kTakesUnsignedBytes = false;

template <size_t Bits>
struct ByteSum {
  Ints sum;
  HWY_INLINE void add(Ints codes, Ints activations) {
    const int8x16_t x = vreinterpretq_s8_s32(codes.raw);
    const int8x16_t y = vreinterpretq_s8_s32(activations.raw);
#ifdef __ARM_FEATURE_DOTPROD
    sum.raw = vdotq_s32(sum.raw, x, y);
#else
    sum.raw = vpadalq_s16(
        sum.raw, vpaddq_s16(vmull_s8(vget_low_s8(x), vget_low_s8(y)), vmull_high_s8(x, y)));
#endif
  }
  HWY_INLINE Ints total() const { return sum; }
};

#else

template <class Part>
HWY_INLINE Ints dot_parts(Ints sum, Ints a, Ints b) {
  constexpr size_t kParts = 4 / sizeof(Part);
  Part x[kLanes * kParts];
  Part y[kLanes * kParts];
  std::memcpy(x, a.raw, sizeof x);
  std::memcpy(y, b.raw, sizeof y);
  for (size_t i = 0; i < kLanes * kParts; ++i) sum.raw[i / kParts] += x[i] * y[i];
  return sum;
}

HWY_INLINE Ints dot_halves(Ints sum, Ints a, Ints b) { return dot_parts<int16_t>(sum, a, b); }

inline constexpr bool kTakesUnsignedBytes = false;

template <size_t Bits>
struct ByteSum {
  Ints sum;
  HWY_NOINLINE void add(Ints codes, Ints activations) {
    sum = dot_parts<int8_t>(sum, codes, activations);
  }
  HWY_INLINE Ints total() const { return sum; }
};

#endif

/// So that work on `v` is neither shared nor dropped.
HWY_INLINE void hide_from_compiler(Ints& v) {
#if HWY_TARGET == HWY_EMU128
  asm volatile("" : "+m"(v.raw));
#elif HWY_ARCH_X86
  asm volatile("" : "+v"(v.raw));
#else
  asm volatile("" : "+w"(v.raw));
#endif
}

}  // namespace fuselet::ops::FUSELET_ISA
