// What the text tasks need to know of a model.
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

}  // namespace fuselet::text
