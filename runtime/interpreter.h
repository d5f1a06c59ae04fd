// Runs an unfused graph in float64, on one sequence: what every other way of running it must match.
#pragma once

#include "ops/reference.h"
#include "runtime/op.h"

namespace fuselet::runtime {

namespace reference = ops::reference;
using reference::Values;

/// One node's turn. Integers are a column, and scores are [heads · queries, keys].
struct Evaluation {
  const WeightSource& source;
  std::vector<const Values*> inputs;
  Values result;

  const Values& input(size_t index) const { return *inputs[index]; }
  /// An empty array if there is no such input.
  Values optional_input(size_t index) const {
    return index < inputs.size() ? input(index) : Values();
  }
  /// A matrix as [out, in], and a gain or a bias as one row.
  Values weight(const WeightRef& weight) const;
};

/// Every value of the graph, by ValueId. `inputs` are in the order of the graph's.
std::vector<Values> interpret(const Graph& graph, const WeightSource& weights,
                              std::span<const Values> inputs);

}  // namespace fuselet::runtime
