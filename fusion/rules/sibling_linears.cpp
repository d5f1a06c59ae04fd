// Linears that read one value (Q/K/V, gate/up) become the segments of one node, which packs that
// value once and wakes the threads once. It runs before any linear has a norm or an operand.
#include "fusion/rule.h"

namespace fuselet::fusion {

Outcome sibling_linears(const View& graph, NodeId id) {
  const auto* first = graph.op<runtime::LinearOp>(id);
  if (first == nullptr) return NoMatch{};
  const Node& node = graph.node(id);

  const auto fused = std::make_shared<runtime::LinearOp>(*first);
  Patch patch{.replaced = {id}, .op = fused, .inputs = node.inputs, .outputs = node.outputs};
  const std::set<NodeId>& readers = graph.readers(node.inputs[0]);
  for (auto later = readers.upper_bound(id); later != readers.end(); ++later) {
    const NodeId reader = *later;
    const auto* sibling = graph.op<runtime::LinearOp>(reader);
    if (sibling == nullptr) continue;
    const std::vector<ValueId>& outputs = graph.node(reader).outputs;
    fused->segments.insert(fused->segments.end(), sibling->segments.begin(),
                           sibling->segments.end());
    patch.outputs.insert(patch.outputs.end(), outputs.begin(), outputs.end());
    patch.replaced.push_back(reader);
    if (patch.replaced.size() == kMostJoined) break;
  }
  if (patch.replaced.size() == 1) return NoMatch{};
  return patch;
}

}  // namespace fuselet::fusion
