// Integer dot products: the only kernel code that is written for each instruction set. Vectors are
// of 32-bit lanes, and each lane sums the products of its own bytes or halves.
#pragma once

#include "ops/kernels/simd.h"

namespace fuselet::ops::FUSELET_ISA {

// Each instruction set defines:
// - dot_halves(sum, a, b), for pairs of int16.
// - kTakesUnsignedBytes. If not, 8-bit codes come as int8, with their zero point already taken off.
// - ByteSum<Bits>, whose add(codes, activations, step) takes codes of so many bits and int8
//   activations within ±127, and never saturates. An unrolled loop counts `step` through a block,
//   or through half a block of 6 bits, and `sum` is then complete.

#if defined(__AVX512VNNI__) || defined(__AVXVNNI__)

// Assembly, because g++ 12 copies the accumulator around each of these intrinsics.
#ifdef __AVX512VNNI__
#define FUSELET_DOT(name, sum, a, b) asm(name " %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b))
#else
#define FUSELET_DOT(name, sum, a, b) asm("%{vex%} " name " %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b))
#endif

HWY_INLINE Ints dot_halves(Ints sum, Ints a, Ints b) {
  FUSELET_DOT("vpdpwssd", sum.raw, a.raw, b.raw);
  return sum;
}

inline constexpr bool kTakesUnsignedBytes = true;

template <size_t Bits>
struct ByteSum {
  Ints sum;
  HWY_INLINE void add(Ints codes, Ints activations, size_t /*step*/) {
    FUSELET_DOT("vpdpbusd", sum.raw, codes.raw, activations.raw);
  }
};

#elif HWY_TARGET == HWY_AVX2

// Assembly, because g++ 12 would make all of a tile's products first, and spill them.
HWY_INLINE Ints dot_halves(Ints sum, Ints a, Ints b) {
  __m256i products;
  asm("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0"
      : "+x"(sum.raw), "=&x"(products)
      : "x"(a.raw), "x"(b.raw));
  return sum;
}

inline constexpr bool kTakesUnsignedBytes = false;

/// Sums in int16 for as long as that cannot overflow.
template <size_t Bits>
struct ByteSum {
  static constexpr size_t kSteps = Bits == 8 ? 1 : 128 >> Bits;
  Ints sum;
  Ints pairs;

  HWY_INLINE void add(Ints codes, Ints activations, size_t step) {
    __m256i products;
    if constexpr (Bits == 8) {
      asm("vpsignb %3, %2, %1; vpmaddubsw %1, %4, %1; vpmaddwd %5, %1, %1; vpaddd %1, %0, %0"
          : "+x"(sum.raw), "=&x"(products)
          : "x"(activations.raw), "x"(codes.raw), "x"(_mm256_abs_epi8(codes.raw)),
            "x"(_mm256_set1_epi16(1)));
      return;
    }
    if (step % kSteps == 0) {
      pairs.raw = _mm256_maddubs_epi16(codes.raw, activations.raw);
    } else {
      asm("vpmaddubsw %3, %2, %1; vpaddw %1, %0, %0"
          : "+x"(pairs.raw), "=&x"(products)
          : "x"(codes.raw), "x"(activations.raw));
    }
    if (step % kSteps == kSteps - 1)
      sum = sum + Ints{_mm256_madd_epi16(pairs.raw, _mm256_set1_epi16(1))};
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
  HWY_INLINE void add(Ints codes, Ints activations, size_t /*step*/) {
    const int8x16_t x = vreinterpretq_s8_s32(codes.raw);
    const int8x16_t y = vreinterpretq_s8_s32(activations.raw);
#ifdef __ARM_FEATURE_DOTPROD
    sum.raw = vdotq_s32(sum.raw, x, y);
#else
    sum.raw = vpadalq_s16(
        sum.raw, vpaddq_s16(vmull_s8(vget_low_s8(x), vget_low_s8(y)), vmull_high_s8(x, y)));
#endif
  }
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
  HWY_NOINLINE void add(Ints codes, Ints activations, size_t /*step*/) {
    sum = dot_parts<int8_t>(sum, codes, activations);
  }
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
