#include "runtime/program.h"

#include "runtime/messages.h"

namespace fuselet::runtime {
namespace {

std::string why_not_causal(const Graph& graph) {
  std::vector<Future> futures(graph.values.size(), Future::unmasked);
  std::vector<Future> inputs;
  for (const Node& node : graph.nodes) {
    inputs.clear();
    for (const ValueId input : node.inputs) inputs.push_back(futures[input]);
    const auto future = node.op->future(inputs);
    if (!future) return node.label() + " lets a token see later ones, so the graph is not causal";
    futures[node.outputs[0]] = *future;
  }
  for (const Port& output : graph.outputs) {
    if (graph.shape(output.value).is_scores()) {
      return fmt::format("the output '{}' holds scores, whose shape changes at each step",
                         output.name);
    }
  }
  return "";
}

std::vector<size_t> share_angles(const Kernel& kernel, size_t node,
                                 std::vector<Program::SharedAngles>& all) {
  std::vector<size_t> indices;
  for (const RopeUse& use : kernel.ropes) {
    const auto equal = [&](const auto& shared) { return shared.angles.use() == use; };
    indices.push_back(std::ranges::find_if(all, equal) - all.begin());
    if (indices.back() == all.size()) all.push_back({RopeAngles(use), node, node});
    all[indices.back()].last_node = node;
  }
  return indices;
}

}  // namespace

Program::Program(Graph source, const Graph& unfused, WeightStore& weights)
    : graph(std::move(source)),
      weight_memory(weights.memory()),
      step_refusal(why_not_causal(unfused)),
      born(graph.values.size()),
      last_use(graph.values.size()) {
  for (const Node& node : unfused.nodes) {
    at(node.label(), [&] {
      for (const WeightRef& weight : node.op->weights()) weights.check(weight);
    });
    if (node.op->switch_length() > 0) switch_lengths.insert(node.op->switch_length());
  }
  weights.require_room();
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    kernels.push_back(at(node.label(), [&] { return node.op->prepare(weights); }));
    angles_of.push_back(share_angles(kernels.back(), i, shared_angles));
    cache_slots.push_back(cache_count);
    cache_count += node.op->remembers() ? 1 : 0;
    if (node.op->mixes_rows()) tail = i + 1;
    for (const ValueId value : node.inputs) last_use[value] = i;
    for (const ValueId value : node.outputs) born[value] = last_use[value] = i;
  }
  for (const Port& output : graph.outputs) last_use[output.value] = graph.nodes.size();
  upcoming.resize(kernels.size());
  for (size_t i = kernels.size(); i-- > 1;) {
    upcoming[i - 1] = kernels[i].first_weight != nullptr ? kernels[i].first_weight : upcoming[i];
  }

  const auto carry = [&](ValueId value) {
    const Shape& shape = graph.shape(value);
    if (last_use[value] >= tail && shape.axis == kTokens && !shape.is_scores()) {
      carried.push_back(value);
    }
  };
  for (const Port& input : graph.inputs) carry(input.value);
  for (size_t i = 0; i < tail; ++i) {
    for (const ValueId value : graph.nodes[i].outputs) carry(value);
  }
}

}  // namespace fuselet::runtime
