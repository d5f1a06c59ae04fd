// Rounds float weights to the codes and scales of a quantised panel.
#pragma once

#include "ops/kernels/simd.h"

namespace fuselet::ops::FUSELET_ISA {

/// Tries several scales that put the largest weight near the lowest code, and keeps the one that
/// leaves the least squared error once it is refitted to its codes.
inline void round_weights(const float* columns, const float* importance, size_t bits,
                          LooseBlock& block) {
  const auto zero_point = float(1U << (bits - 1));
  // Rounding a scale to bf16 moves 8-bit codes, so there only scales that bf16 holds are tried.
  const bool fine = bits == 8;
  for (size_t first = 0; first < kPanel; first += kLanes) {
    const auto weight = [&](size_t k) FUSELET_LAMBDA { return load(columns + k * kPanel + first); };
    const auto code = [&](Vec scaled) FUSELET_LAMBDA {
      return hn::Min(hn::Max(hn::Round(scaled), splat(-zero_point)), splat(zero_point - 1));
    };
    Vec largest = zero();
    Vec poison = zero();
    for (size_t k = 0; k < kBlock; ++k) {
      largest = hn::IfThenElse(hn::Abs(weight(k)) > hn::Abs(largest), weight(k), largest);
      poison = hn::MulAdd(weight(k), zero(), poison);
    }
    // Relative to the largest, so that no square overflows.
    Vec relative[kBlock];
    const Vec unit = reciprocal_or_zero(largest);
    for (size_t k = 0; k < kBlock; ++k) relative[k] = weight(k) * unit;
    Vec best_scale = zero();
    Vec least_error = splat(kInfinity);
    for (const float stretch : {-1.5F, -1.0F, -0.5F, 0.0F, 0.45F, 0.9F}) {
      Vec steps = splat(-zero_point - stretch);
      if (fine) {
        BF16 scale[kLanes];
        store(largest / splat(-zero_point + 1.5F - 2 * stretch), scale);
        steps = largest * reciprocal_or_zero(load(scale));
      }
      Vec cross = zero();
      Vec squares = zero();
      Vec misses = zero();
      for (size_t k = 0; k < kBlock; ++k) {
        const Vec rounded = code(relative[k] * steps);
        const Vec miss = hn::MulSub(relative[k], steps, rounded);
        const Vec weighted = rounded * splat(importance[k]);
        cross = hn::MulAdd(miss, weighted, cross);
        squares = hn::MulAdd(rounded, weighted, squares);
        misses = hn::MulAdd(miss, miss * splat(importance[k]), misses);
      }
      const Vec refit = fine ? zero() : cross * reciprocal_or_zero(squares);
      const Vec error = hn::NegMulAdd(refit, cross, misses) / (steps * steps);
      best_scale = hn::IfThenElse(error < least_error, (splat(1) + refit) / steps, best_scale);
      least_error = hn::Min(error, least_error);
    }
    auto* stored = reinterpret_cast<BF16*>(block.factors[0] + first);
    store(hn::MulAdd(best_scale, largest, poison), stored);
    const Vec inverse = reciprocal_or_zero(load(stored));
    for (size_t line = 0; line < kBlockLines; ++line) {
      Ints word = hn::Zero(kInts);
      for (size_t k = 0; k < 4; ++k) {
        const Ints rounded =
            hn::NearestInt(code(weight(4 * line + k) * inverse) + splat(zero_point));
        word = hn::Or(word, hn::ShiftLeftSame(rounded, int(8 * k)));
      }
      store_words(word, block.lines[line] + first);
    }
  }
}

}  // namespace fuselet::ops::FUSELET_ISA
