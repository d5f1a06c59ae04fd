// What a programmer would write without fuselet, on the same threads. All data is f32.
#pragma once

#include "fuselet/ops.h"

namespace fuselet::kernel_bench {

void three_pass_layer_norm(const ops::Context& context, ops::ConstMatrix x, const ops::Norm& norm,
                           ops::Matrix y);
void scalar_softmax(const ops::Context& context, ops::ConstMatrix x, ops::Matrix y);
/// `weight` is [out, in].
void eigen_linear(const ops::Context& context, ops::ConstMatrix x, ops::ConstMatrix weight,
                  ops::Matrix y);

}  // namespace fuselet::kernel_bench
