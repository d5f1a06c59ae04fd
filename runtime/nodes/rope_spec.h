#pragma once

#include "fuselet/ops/rope.h"
#include "runtime/batch.h"

namespace fuselet::runtime {

class Attributes;

/// A rope with its scaling worked out.
struct RopeSpec {
  size_t head_dim = 0;
  ops::Pairs pairs = ops::Pairs::half;
  /// One for each pair that turns.
  std::vector<double> frequencies;
  double amplitude = 1;
  /// LongRoPE: all of a sequence that is longer than `short_length` turns by these instead.
  std::vector<double> long_frequencies;
  size_t short_length = 0;

  static RopeSpec from(const Attributes& attributes);
  bool is_long(size_t length) const { return !long_frequencies.empty() && length > short_length; }
  bool operator==(const RopeSpec&) const = default;
};

/// What a node needs angles for.
struct RopeUse {
  RopeSpec spec;
  Axis axis;
  bool operator==(const RopeUse&) const = default;
};

/// Writes the angles of a batch's rows.
class RopeAngles {
 public:
  explicit RopeAngles(const RopeUse& use);

  const RopeUse& use() const { return use_; }
  size_t width() const { return short_.width(); }
  void fill(const Batch& batch, const ops::Matrix& angles) const;

 private:
  RopeUse use_;
  ops::Rotations short_;
  ops::Rotations long_;
};

}  // namespace fuselet::runtime
