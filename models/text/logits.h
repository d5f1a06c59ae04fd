// What generation and perplexity both need of a decoder.
#pragma once

#include <span>

#include "fuselet/model.h"

namespace fuselet::text {

/// The width of the output, which must be there, as must the input 'ids'. `use` names the task.
size_t output_width(const Model& model, std::string_view output, std::string_view use);
void require_known_ids(std::span<const int32_t> ids, size_t vocabulary);

/// A step that goes past this length changes the logits of its earlier tokens too (LongRoPE).
/// SIZE_MAX if there is none.
size_t rope_switch(const Model& model);

// Passes over a vocabulary, vectorised.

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
