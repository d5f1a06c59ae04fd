#pragma once

#include <complex>

#include "fuselet/ops/context.h"
#include "fuselet/ops/matrix.h"

namespace fuselet::ops {

/// Which features turn together: i with i + rotary_dim / 2, or 2i with 2i + 1.
enum class Pairs : uint8_t { half, adjacent };

/// Rotary position embedding of the first `rotary_dim` features of each head.
struct Rope {
  size_t head_dim = 0;
  size_t rotary_dim = 0;
  Pairs pairs = Pairs::half;
  /// One row for each row of the input, written by Rotations::fill.
  ConstMatrix angles;
};
/// Takes f32; `y` may be `x`.
void rope(const Context& context, ConstMatrix x, const Rope& rope, Matrix y);

/// theta^(−2i / rotary_dim) for each pair i.
std::vector<double> rope_frequencies(size_t rotary_dim, double theta);

/// The cosines and sines of positions, worked out in double.
class Rotations {
 public:
  /// One frequency for each pair. Cosines and sines are multiplied by `amplitude`.
  Rotations(std::vector<double> frequencies, Pairs pairs, double amplitude = 1);

  /// The width of a row of angles.
  size_t width() const { return 4 * frequencies_.size(); }
  /// Writes a row for each position from `first_position` on.
  void fill(size_t first_position, Matrix angles) const;

 private:
  std::vector<double> frequencies_;
  Pairs pairs_;
  std::vector<std::complex<double>> short_turns_;
};

}  // namespace fuselet::ops
