#pragma once

#include <cstdint>
#include <span>

#include "fuselet/ops/context.h"

namespace fuselet::text {

/// As in GenerateOptions, and applied in this order.
struct Sampling {
  double repetition_penalty = 1;
  double temperature = 0;
  size_t top_k = 50;
  double top_p = 1;
  double min_p = 0;
};

/// Picks tokens from logits in a few vectorised passes. It never sorts the vocabulary.
class Sampler {
 public:
  explicit Sampler(std::string_view isa = {}) : context_({.threads = 1, .isa = std::string(isa)}) {}

  /// Overwrites `logits`. `history` is the text so far. What is drawn depends on its length and on
  /// `seed`, not on earlier calls, so a text's places may be picked in any order.
  int32_t pick(std::span<float> logits, std::span<const int32_t> history, const Sampling& sampling,
               uint64_t seed);

 private:
  void penalise(std::span<float> logits, std::span<const int32_t> history, float penalty);
  void keep_top(std::span<const float> logits, size_t count);
  size_t draw(std::span<float> logits, const Sampling& sampling, uint64_t seed);
  /// Sums the weights above `floor` block by block, and returns their total.
  double weigh(std::span<const float> weights, float floor);

  ops::Context context_;
  std::vector<float> blocks_;
  std::vector<float> scratch_;
  std::vector<float> kept_;
  std::vector<int32_t> kept_ids_;
};

}  // namespace fuselet::text
