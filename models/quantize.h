#pragma once

#include <map>

#include "fuselet/ops/formats.h"
#include "runtime/graph.h"

namespace fuselet::models {

/// The format to which `mode` ("q8", "q4" or empty) rounds each matrix of the graph.
std::map<std::string, ops::Format> choose_formats(const runtime::Graph& graph,
                                                  std::string_view mode);

}  // namespace fuselet::models
