#pragma once

#include "models/yaml/document.h"
#include "runtime/graph.h"

namespace fuselet::models {

/// Expands a block file, with every block that it uses, into a graph. Text among the `overrides`
/// is read as if it stood in the file.
runtime::Graph build_graph(const Yaml& document, const Params& overrides);

/// Adds an op or a block to a graph, as one entry of `nodes` would.
runtime::ValueId add_use(runtime::Graph& graph, const std::string& name, const std::string& op,
                         const std::vector<runtime::ValueId>& inputs, Params attributes);

}  // namespace fuselet::models
