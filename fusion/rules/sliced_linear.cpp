// A linear that is only ever sliced, such as a merged Q/K/V weight, writes the slices itself. Each
// becomes a segment, and can then take an epilogue of its own.
#include "fusion/rule.h"
#include "runtime/nodes/layout.h"

namespace fuselet::fusion {

Outcome sliced_linear(const View& graph, NodeId id) {
  const auto* linear = graph.op<runtime::LinearOp>(id);
  if (linear == nullptr || !linear->is_plain()) return NoMatch{};
  const ValueId whole = graph.node(id).outputs[0];

  const auto fused = std::make_shared<runtime::LinearOp>(*linear);
  fused->segments.clear();
  Patch patch{.replaced = {id}, .op = fused, .inputs = graph.node(id).inputs};
  std::string other_use = graph.is_output(whole) ? "it is an output" : "";
  size_t columns = 0;
  for (const NodeId reader : graph.readers(whole)) {
    const auto* slice = graph.op<runtime::SliceOp>(reader);
    if (slice == nullptr) {
      other_use = fmt::format("'{}' reads all of it", graph.node(reader).name);
      continue;
    }
    runtime::ProjectionSpec part = linear->segments[0].projection;
    part.weight = part.weight.part(slice->start, slice->size);
    for (runtime::StepSpec& step : part.epilogue) {
      auto& bias = std::get<runtime::BiasSpec>(step);
      bias.weight = bias.weight.part(slice->start, slice->size);
    }
    fused->segments.push_back({part});
    patch.replaced.push_back(reader);
    patch.outputs.push_back(graph.node(reader).outputs[0]);
    columns += slice->size;
  }
  if (patch.outputs.empty()) return NoMatch{};
  if (!other_use.empty()) return Refusal{other_use};
  if (patch.outputs.size() > kMostJoined) {
    return Refusal{fmt::format("it has more than {} slices", kMostJoined)};
  }
  if (columns > graph.value(whole).shape.width) {
    return Refusal{"its slices overlap, and would be computed twice"};
  }
  return patch;
}

}  // namespace fuselet::fusion
