// Operators that treat each row alone. They take f32, bf16 or f16 data, the same for every
// matrix of a call, and compute in float32. The result may be written over an input.
#pragma once

#include "fuselet/ops/context.h"
#include "fuselet/ops/functions.h"
#include "fuselet/ops/matrix.h"

namespace fuselet::ops {

struct Norm {
  /// LayerNorm subtracts the mean; RMSNorm does not.
  bool centred = false;
  float eps = 1e-5F;
  /// Each is empty, or has one value for each feature of a group.
  std::span<const float> gain;
  std::span<const float> bias;
  /// Each run of this many features is normalised alone; 0 takes the whole row.
  size_t group = 0;
};
void normalize(const Context& context, ConstMatrix x, const Norm& norm, Matrix y);

inline void rms_norm(const Context& context, ConstMatrix x, std::span<const float> gain, float eps,
                     Matrix y) {
  normalize(context, x, {.eps = eps, .gain = gain}, y);
}
inline void layer_norm(const Context& context, ConstMatrix x, std::span<const float> gain,
                       std::span<const float> bias, float eps, Matrix y) {
  normalize(context, x, {.centred = true, .eps = eps, .gain = gain, .bias = bias}, y);
}

/// A row that is all −∞ gives zeros.
void softmax(const Context& context, ConstMatrix x, Matrix y);

void apply(const Context& context, ConstMatrix x, Unary unary, Matrix y);

enum class Binary : uint8_t { add, multiply };
/// `b` has the shape of `a`, or is one row that serves every row of `a`.
void combine(const Context& context, ConstMatrix a, Binary binary, ConstMatrix b, Matrix y);

enum class Pooling : uint8_t { first, last, mean, max };
/// Reduces the f32 rows of `x` to the one row of `y`; no rows give zeros. If `keep` has data, it
/// has one feature for each row, and 0 leaves that row out.
void pool(ConstMatrix x, Pooling pooling, Matrix y, ConstMatrix keep = {});

}  // namespace fuselet::ops
