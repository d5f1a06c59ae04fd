#include "models/quantize.h"

#include <algorithm>

#include "ops/support.h"
#include "runtime/nodes/steps.h"

namespace fuselet::models {

std::map<std::string, runtime::Rounding> choose_formats(const runtime::Graph& graph,
                                                        std::string_view mode) {
  if (mode.empty()) return {};
  require(mode == "q8" || mode == "q4", "quantize must be q8 or q4, not '{}'", mode);
  const auto multiplies = [](const runtime::Node& node) {
    return node.op->op_class() == runtime::OpClass::product;
  };
  // The tokens' table is the largest that an input indexes. Other tables stay as they are.
  size_t vocabulary = 0;
  for (const runtime::Node& node : graph.nodes) {
    const bool reads_input =
        std::ranges::count(graph.inputs, node.inputs[0], &runtime::Port::value);
    for (const runtime::WeightRef& weight : node.op->weights()) {
      if (weight.role != runtime::WeightRole::matrix || multiplies(node) || !reads_input) continue;
      vocabulary = std::max(vocabulary, weight.outputs);
    }
  }
  std::map<std::string, runtime::Rounding> formats;
  std::vector<std::optional<runtime::WeightRef>> gains(graph.values.size());
  for (const runtime::Node& node : graph.nodes) {
    if (const auto* op = dynamic_cast<const runtime::StepOp*>(node.op.get())) {
      const auto* norm = std::get_if<runtime::NormSpec>(&op->step);
      if (norm != nullptr && norm->group == op->shape.width) gains[node.outputs[0]] = norm->gain;
    }
    for (const runtime::WeightRef& weight : node.op->weights()) {
      // Errors in the tokens' table and the head reach the logits undamped.
      const bool of_tokens = weight.outputs == vocabulary;
      if (weight.role != runtime::WeightRole::matrix || !(of_tokens || multiplies(node))) continue;
      const ops::Format coarse = of_tokens ? ops::Format::q6 : ops::Format::q4;
      formats[weight.name] = {mode == "q8" ? ops::Format::q8 : coarse, gains[node.inputs[0]]};
    }
  }
  return formats;
}

}  // namespace fuselet::models
