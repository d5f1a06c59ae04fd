#pragma once

#include <algorithm>

#include "fusion/rule.h"
#include "runtime/nodes/linear.h"

namespace fuselet::fusion {

/// The segment of a linear that produces a value.
struct Source {
  NodeId node;
  const runtime::LinearOp* linear;
  size_t segment;
};

inline std::optional<Source> segment_behind(const View& graph, ValueId value) {
  const auto id = graph.producer(value);
  const auto* linear = graph.op<runtime::LinearOp>(id);
  if (!id || linear == nullptr) return std::nullopt;
  const std::vector<ValueId>& outputs = graph.node(*id).outputs;
  const size_t segment = std::ranges::find(outputs, value) - outputs.begin();
  if (segment == linear->segments.size()) return std::nullopt;  // the norm's result
  return Source{*id, linear, segment};
}

}  // namespace fuselet::fusion
