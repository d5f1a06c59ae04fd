// Vectorised passes over a vocabulary.
#pragma once

#include <cstddef>
#include <span>

namespace fuselet::text {

/// Throws unless `value`, which was worked out from logits, is finite.
void require_finite(double value);

/// NaNs are passed over.
float maximum(std::span<const float> values);
/// The first of the greatest. Throws unless that is finite.
size_t argmax(std::span<const float> logits);
/// The sum of the values that are greater than `floor`.
float sum_above(std::span<const float> values, float floor);
/// The sum of weights · (a − b − shift).
double weighted_difference(std::span<const float> weights, const float* a, const float* b,
                           float shift);

}  // namespace fuselet::text
