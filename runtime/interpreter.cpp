#include "runtime/interpreter.h"

#include "runtime/messages.h"

namespace fuselet::runtime {

Values Evaluation::weight(const WeightRef& weight) const {
  const Values values = reference::widen(source.read(weight).second) + weight.offset;
  return weight.transposed ? values.transpose() : values;
}

std::vector<Values> interpret(const Graph& graph, const WeightSource& weights,
                              std::span<const Values> inputs) {
  std::vector<Values> values(graph.values.size());
  for (size_t i = 0; i < inputs.size(); ++i) values[graph.inputs[i].value] = inputs[i];
  for (const Node& node : graph.nodes) {
    Evaluation call{.source = weights};
    for (const ValueId input : node.inputs) call.inputs.push_back(&values[input]);
    at(node.label(), [&] { node.op->evaluate(call); });
    values[node.outputs[0]] = std::move(call.result);
  }
  return values;
}

}  // namespace fuselet::runtime
