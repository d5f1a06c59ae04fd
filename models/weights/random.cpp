#include "models/weights/random.h"

#include <cmath>

namespace fuselet::models {
namespace {

/// SplitMix64's step and finaliser.
uint64_t mix(uint64_t state) {
  state *= 0x9E3779B97F4A7C15;
  state = (state ^ (state >> 30)) * 0xBF58476D1CE4E5B9;
  state = (state ^ (state >> 27)) * 0x94D049BB133111EB;
  return state ^ (state >> 31);
}

}  // namespace

void fill_random(std::string_view name, uint64_t seed, float mean, float deviation,
                 std::span<float> values) {
  uint64_t state = mix(seed + 1);
  for (const char letter : name) state = mix(state + uint8_t(letter));
  // The sum of three uniform numbers from 0 to 1 has mean 3/2 and deviation 1/2.
  constexpr uint64_t kField = (1 << 21) - 1;
  const float scale = 2 * deviation / kField;
  for (float& value : values) {
    const uint64_t bits = mix(++state);
    const auto sum = int32_t((bits & kField) + (bits >> 21 & kField) + (bits >> 43));
    value = mean + (float(sum) - 1.5F * kField) * scale;
  }
}

runtime::StoredWeight RandomWeights::find(const runtime::WeightRef& weight) const {
  using runtime::WeightRole;
  const auto array = std::make_shared<Array>(weight.stored_shape());
  fill_random(prefix_ + weight.name, seed_,
              weight.role == WeightRole::gain ? float(1 - weight.offset) : 0,
              weight.role == WeightRole::matrix ? 1 / std::sqrt(float(weight.inputs)) : 0.1F,
              array->values);
  return {*array, array};
}

}  // namespace fuselet::models
