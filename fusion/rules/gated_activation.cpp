// The product of two segments of one linear, as in silu(gate) · up, is taken tile by tile, and
// neither factor is ever written out.
#include "fusion/rule.h"

namespace fuselet::fusion {

Outcome gated_activation(const View& graph, NodeId id) {
  const auto* combine = graph.step<runtime::CombineSpec>(id);
  if (combine == nullptr || combine->binary != ops::Binary::multiply) return NoMatch{};
  const Node& node = graph.node(id);
  const auto gate = graph.segment_behind(node.inputs[0]);
  const auto up = graph.segment_behind(node.inputs[1]);
  if (!gate || !up || gate->node != up->node || gate->segment == up->segment) return NoMatch{};
  for (const ValueId factor : node.inputs) {
    if (std::string use = graph.other_use(factor, id); !use.empty()) return Refusal{use};
  }
  const auto fused = std::make_shared<runtime::LinearOp>(*up->linear);
  auto& segments = fused->segments;
  if (segments[gate->segment].gate || segments[up->segment].gate) {
    return Refusal{"one of its factors is already gated"};
  }

  segments[up->segment].gate = segments[gate->segment].projection;
  segments[up->segment].projection.epilogue.emplace_back(ops::Gate{});
  segments.erase(segments.begin() + ptrdiff_t(gate->segment));
  Patch patch{{up->node, id}, fused, graph.node(up->node).inputs, graph.node(up->node).outputs};
  patch.outputs[up->segment] = node.outputs[0];
  std::erase(patch.outputs, node.inputs[0]);
  return patch;
}

}  // namespace fuselet::fusion
