#pragma once

#include <map>

#include "runtime/graph.h"
#include "runtime/weights.h"

namespace fuselet::models {

/// How `mode` ("q8", "q4" or empty) rounds each matrix of the graph.
std::map<std::string, runtime::Rounding> choose_formats(const runtime::Graph& graph,
                                                        std::string_view mode);

}  // namespace fuselet::models
