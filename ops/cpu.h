#pragma once

#include <string_view>

namespace fuselet::ops {

struct Kernels;

/// The kernels of one of this_cpu().isas; an empty name takes the best.
const Kernels& kernels_for(std::string_view isa);

}  // namespace fuselet::ops
