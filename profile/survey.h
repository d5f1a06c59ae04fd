#pragma once

#include "profile/pass.h"

namespace fuselet::profiler {

/// Watches one pass, and fills in the spans of its threads and the modelled costs of its nodes.
void survey(Pass& pass, const Limits& limits, GraphProfile& profile);

}  // namespace fuselet::profiler
