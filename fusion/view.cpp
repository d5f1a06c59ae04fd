#include <algorithm>

#include "fusion/rule.h"

namespace fuselet::fusion {

View::View(const runtime::Graph& graph)
    : graph_(graph),
      nodes_(graph.nodes.size()),
      producers_(graph.values.size()),
      readers_(graph.values.size()),
      is_output_(graph.values.size()) {
  for (NodeId id = 0; id < nodes_.size(); ++id) insert(id, graph.nodes[id]);
  for (const runtime::Port& output : graph.outputs) is_output_[output.value] = true;
}

std::optional<Source> View::segment_behind(ValueId value) const {
  const auto id = producer(value);
  const auto* linear = op<runtime::LinearOp>(id);
  if (linear == nullptr) return std::nullopt;
  const std::vector<ValueId>& outputs = node(*id).outputs;
  const size_t segment = std::ranges::find(outputs, value) - outputs.begin();
  if (segment == linear->segments.size()) return std::nullopt;  // the norm's result
  return Source{*id, linear, segment};
}

std::string View::other_use(ValueId id, NodeId reader) const {
  if (is_output(id)) return fmt::format("'{}' is an output", value(id).name);
  for (const NodeId other : readers(id)) {
    if (other == reader) continue;
    return fmt::format("'{}' is also read by '{}'", value(id).name, node(other).name);
  }
  return "";
}

void View::remove(NodeId id) {
  for (const ValueId input : nodes_[id].inputs) readers_[input].erase(id);
  for (const ValueId output : nodes_[id].outputs) producers_[output].reset();
  nodes_[id] = {};
}

void View::insert(NodeId id, Node node) {
  for (const ValueId input : node.inputs) readers_[input].insert(id);
  for (const ValueId output : node.outputs) producers_[output] = id;
  nodes_[id] = std::move(node);
}

}  // namespace fuselet::fusion
