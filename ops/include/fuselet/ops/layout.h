// Operators that move or convert values. The result must not overlap the input.
#pragma once

#include "fuselet/ops/context.h"
#include "fuselet/ops/matrix.h"

namespace fuselet::ops {

/// Copies between tensors of one shape, with any strides and types. Floats round to nearest, ties
/// to even. A value that an integer type cannot hold exactly is an error.
void convert(const Context& context, const ConstTensor& x, const Tensor& y);

/// Copies between matrices of f32, bf16 or f16.
void copy(const Context& context, ConstMatrix x, Matrix y);

/// For any one type of 16 or 32 bits.
void transpose(const Context& context, ConstMatrix x, Matrix y);

}  // namespace fuselet::ops
