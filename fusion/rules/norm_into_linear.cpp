// A norm is applied while the linear that follows packs its input. If anything else needs the
// norm's result, the linear writes it out as well.
#include <algorithm>

#include "fusion/rule.h"

namespace fuselet::fusion {

Outcome norm_into_linear(const View& graph, NodeId id) {
  const auto* norm = graph.step<runtime::NormSpec>(id);
  if (norm == nullptr) return NoMatch{};
  const ValueId normalized = graph.node(id).outputs[0];
  const auto reader = std::ranges::find_if(graph.readers(normalized), [&](NodeId reader) {
    return graph.op<runtime::LinearOp>(reader) != nullptr;
  });
  if (reader == graph.readers(normalized).end()) return Refusal{"no linear reads its result"};
  if (norm->group != graph.value(normalized).shape.width) {
    return Refusal{fmt::format("it works on groups of {}, not on whole rows", norm->group)};
  }
  const auto fused = std::make_shared<runtime::LinearOp>(*graph.op<runtime::LinearOp>(*reader));
  if (fused->norm) return Refusal{"the linear that follows already has a norm"};

  fused->norm = *norm;
  fused->writes_norm = !graph.other_use(normalized, *reader).empty();
  Patch patch{{id, *reader}, fused, graph.node(id).inputs, graph.node(*reader).outputs};
  if (fused->writes_norm) patch.outputs.push_back(normalized);
  return patch;
}

}  // namespace fuselet::fusion
