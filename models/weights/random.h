#pragma once

#include "runtime/weights.h"

namespace fuselet::models {

/// Nearly normal values that depend on the name, the seed and their index alone.
void fill_random(std::string_view name, uint64_t seed, float mean, float deviation,
                 std::span<float> values);

/// Matrices have variance 1 / fan-in; gains are near 1 and biases near 0.
class RandomWeights final : public runtime::WeightSource {
 public:
  RandomWeights(std::string prefix, uint64_t seed) : prefix_(std::move(prefix)), seed_(seed) {}
  runtime::StoredWeight find(const runtime::WeightRef& weight) const override;
  void check(const runtime::WeightRef& /*weight*/) const override {}
  ops::Format format_of(const runtime::WeightRef& /*weight*/) const override {
    return ops::Format::f32;
  }

 private:
  std::string prefix_;
  uint64_t seed_;
};

}  // namespace fuselet::models
