#include "fuselet/ops/rope.h"

#include <cmath>

#include "ops/checks.h"
#include "ops/kernels/table.h"
#include "ops/split.h"

namespace fuselet::ops {
namespace {

// A position's turn is that of the multiple of this before it, times a stored short turn.
constexpr size_t kAnchorSpacing = 32;

}  // namespace

void rope(const Context& context, ConstMatrix x, const Rope& rope, Matrix y) {
  check_matrix("rope: x", x, x.rows, x.width);
  check_matrix("rope: y", y, x.rows, x.width);
  check_same_or_apart("rope: y", x, y);
  check_rope(rope, x.rows, x.width);
  split_rows(context, x.rows, double(x.width) * kCopyNanoseconds, [&](size_t first, size_t count) {
    Rope part = rope;
    part.angles = rope.angles.take_rows(first, count);
    context.kernels().elements.rope(x.take_rows(first, count), part, y.take_rows(first, count));
  });
}

std::vector<double> rope_frequencies(size_t rotary_dim, double theta) {
  std::vector<double> frequencies(rotary_dim / 2);
  for (size_t i = 0; i < frequencies.size(); ++i) {
    frequencies[i] = std::pow(theta, -2.0 * double(i) / double(rotary_dim));
  }
  return frequencies;
}

Rotations::Rotations(std::vector<double> frequencies, Pairs pairs, double amplitude)
    : frequencies_(std::move(frequencies)), pairs_(pairs) {
  for (size_t offset = 0; offset < kAnchorSpacing; ++offset) {
    for (const double frequency : frequencies_) {
      short_turns_.push_back(amplitude * std::polar(1.0, double(offset) * frequency));
    }
  }
}

void Rotations::fill(size_t first_position, Matrix angles) const {
  check_matrix("rotations: angles", angles, angles.rows, width());
  const size_t pairs = frequencies_.size();
  const size_t spacing = pairs_ == Pairs::half ? 1 : 2;
  const size_t partner = pairs_ == Pairs::half ? pairs : 1;
  for (size_t first = 0; first < angles.rows;) {
    const size_t offset = (first_position + first) % kAnchorSpacing;
    const size_t rows = std::min(kAnchorSpacing - offset, angles.rows - first);
    for (size_t pair = 0; pair < pairs; ++pair) {
      const auto anchor =
          std::polar(1.0, double(first_position + first - offset) * frequencies_[pair]);
      for (size_t row = 0; row < rows; ++row) {
        const auto turn = anchor * short_turns_[(offset + row) * pairs + pair];
        float* cosine = angles.row(first + row) + pair * spacing;
        float* sine = cosine + 2 * pairs;
        cosine[0] = cosine[partner] = float(turn.real());
        sine[0] = float(-turn.imag());
        sine[partner] = float(turn.imag());
      }
    }
    first += rows;
  }
}

}  // namespace fuselet::ops
