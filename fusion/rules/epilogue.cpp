// An activation, residual, rope or per-head norm that follows a linear runs on each tile of the
// product while it is in cache.
#include "fusion/rule.h"

namespace fuselet::fusion {
namespace {

constexpr size_t kMostSteps = 16;
/// A tile holds whole heads, and must stay in cache.
constexpr size_t kWidestHead = 512;

/// Why the step cannot follow the segment, or empty if it can.
std::string objection(const View& graph, NodeId id, size_t side, const Source& source) {
  const Node& node = graph.node(id);
  if (std::string use = graph.other_use(node.inputs[side], id); !use.empty()) return use;
  if (node.inputs.size() == 2 && graph.producer(node.inputs[1 - side]) == source.node) {
    return "both of its inputs come from one fused linear";
  }
  if (source.linear->segments[source.segment].projection.epilogue.size() == kMostSteps) {
    return fmt::format("an epilogue has at most {} steps", kMostSteps);
  }
  return "";
}

}  // namespace

Outcome epilogue(const View& graph, NodeId id) {
  const auto* op = graph.op<runtime::StepOp>(id);
  if (op == nullptr) return NoMatch{};
  // A norm of whole rows would leave a linear only its rows to share among threads.
  const auto* norm = graph.step<runtime::NormSpec>(id);
  if (norm != nullptr && (norm->group == op->shape.width || norm->group > kWidestHead)) {
    return NoMatch{};
  }
  const auto* rope = graph.step<runtime::RopeSpec>(id);
  if (rope != nullptr && rope->head_dim > kWidestHead) return NoMatch{};

  // Of two linears the later is taken, since the other's result is then ready.
  const Node& node = graph.node(id);
  Outcome outcome = NoMatch{};
  std::optional<Source> source;
  size_t side = 0;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const auto candidate = graph.segment_behind(node.inputs[i]);
    if (!candidate || (source && source->node > candidate->node)) continue;
    if (std::string reason = objection(graph, id, i, *candidate); !reason.empty()) {
      outcome = Refusal{reason};
    } else {
      source = candidate;
      side = i;
    }
  }
  if (!source) return outcome;

  const auto fused = std::make_shared<runtime::LinearOp>(*source->linear);
  const Node& linear = graph.node(source->node);
  Patch patch{{source->node, id}, fused, linear.inputs, linear.outputs};
  runtime::StepSpec step = op->step;
  if (auto* combine = std::get_if<runtime::CombineSpec>(&step)) {
    combine->operand = patch.inputs.size();
    patch.inputs.push_back(node.inputs[1 - side]);
  }
  fused->segments[source->segment].projection.epilogue.push_back(step);
  patch.outputs[source->segment] = node.outputs[0];
  return patch;
}

}  // namespace fuselet::fusion
