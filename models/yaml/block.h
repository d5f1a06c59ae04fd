#pragma once

#include "models/yaml/document.h"
#include "runtime/graph.h"

namespace fuselet::models {

/// What a family has settled for its block.
struct Preset {
  Params params;
  /// Weights that stand for others, by their whole names.
  std::map<std::string, std::string> weight_names;
};

/// Expands a block file, with every block that it uses, into a graph. Text among the `overrides`
/// is read as if it stood in the file.
runtime::Graph build_graph(const Yaml& document, const Params& overrides,
                           const Preset& preset = {});

/// Adds an op or a block to a graph, as one entry of `nodes` would.
runtime::ValueId add_use(runtime::Graph& graph, const std::string& name, const std::string& op,
                         const std::vector<runtime::ValueId>& inputs, Params attributes);

}  // namespace fuselet::models
