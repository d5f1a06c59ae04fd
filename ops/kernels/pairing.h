// Winograd's identity, x₀w₀ + x₁w₁ = (x₀ ± w₁)(w₀ ± x₁) ∓ x₀x₁ ∓ w₀w₁, trades a multiply-add for
// two additions. Its last two terms, the excess, are summed once for each row and each output.
#pragma once

#include "ops/kernels/blocks.h"

namespace fuselet::ops {

/// Of each whole group of so many inputs in a run, the first two are paired with +, and the next
/// two with −, so that the excess does not grow with a mean. The rest are multiplied plainly, which
/// gives adders and multipliers equal work.
inline constexpr size_t kPairingGroup = 6;

/// Pairing is about as exact as plain sums only if x and w are of a size, most of their values are
/// near that size, and the excess is small. So each output's weights, and each row of x, are
/// checked, and divided by a unit: the power of two nearest to their root mean square. A row or a
/// panel that fails the check stays as it is, and has plain sums.
struct PanelBalance {
  float units[kPanel];
  float excess[kPanel];
  bool paired;
};

}  // namespace fuselet::ops
