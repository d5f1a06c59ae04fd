#include "fusion/fuse.h"

#include <fmt/format.h>

#include <algorithm>

#include "fusion/rule.h"
#include "runtime/messages.h"

namespace fuselet::fusion {

struct Rule {
  std::string_view name;
  Outcome (*match)(const View&, NodeId);
};

// Declares the function of rules/NAME.cpp, so that no header has to list it. That would not work
// inside an anonymous namespace.
#define RULE(NAME)                            \
  [] {                                        \
    extern Outcome NAME(const View&, NodeId); \
    return Rule{#NAME, NAME};                 \
  }()

// Each pass offers every node, in order, to its rules. Linears are gathered first, and take their
// norm before epilogues can, so that a norm that could go either way saves the most.
static const std::vector<std::vector<Rule>>& passes() {
  static const std::vector<std::vector<Rule>> passes{
      {RULE(online_attention), RULE(sliced_linear)},
      {RULE(sibling_linears)},
      {RULE(norm_into_linear)},
      {RULE(gated_activation), RULE(epilogue)},
  };
  return passes;
}

class Driver {
 public:
  explicit Driver(const runtime::Graph& graph) : source_(graph), view_(graph) {}

  void offer(const Rule& rule, NodeId id) {
    if (!view_.node(id).op) return;
    const size_t origin = view_.node(id).origins[0];
    Outcome outcome = rule.match(view_, id);
    if (const auto* patch = std::get_if<Patch>(&outcome)) {
      if (const auto slot = slot_for(*patch)) return apply(rule, *patch, *slot);
      outcome = Refusal{"the fused node would have to run both before and after another"};
    }
    if (const auto* refusal = std::get_if<Refusal>(&outcome)) {
      decisions_.push_back({rule.name, {origin}, refusal->reason});
    }
  }

  Fused finish() {
    Fused fused{source_, std::move(decisions_)};
    fused.graph.nodes = std::move(view_.nodes_);
    std::erase_if(fused.graph.nodes, [](const Node& node) { return !node.op; });
    // A refusal no longer matters if another rule took the node.
    std::vector<bool> joined(source_.nodes.size());
    for (const Node& node : fused.graph.nodes) {
      for (const size_t origin : node.origins) joined[origin] = node.origins.size() > 1;
    }
    std::erase_if(fused.decisions, [&](const Decision& decision) {
      return !decision.refusal.empty() && joined[decision.nodes[0]];
    });
    return fused;
  }

 private:
  /// The id of a replaced node that comes after all that the patch reads, and before its readers.
  std::optional<NodeId> slot_for(const Patch& patch) const {
    const auto stays = [&](NodeId id) { return std::ranges::count(patch.replaced, id) == 0; };
    NodeId first = 0;
    NodeId end = SIZE_MAX;
    for (const ValueId input : patch.inputs) {
      if (const auto id = view_.producer(input)) first = std::max(first, stays(*id) ? *id : end);
    }
    for (const ValueId output : patch.outputs) {
      const auto reader = std::ranges::find_if(view_.readers(output), stays);
      if (reader != view_.readers(output).end()) end = std::min(end, *reader);
    }
    std::optional<NodeId> slot;
    for (const NodeId id : patch.replaced) {
      if (id >= first && id < end) slot = std::min(id, slot.value_or(id));
    }
    return slot;
  }

  void apply(const Rule& rule, const Patch& patch, NodeId slot) {
    Node node{.op = patch.op, .inputs = patch.inputs, .outputs = patch.outputs};
    for (const NodeId id : patch.replaced) {
      std::ranges::copy(view_.node(id).origins, std::back_inserter(node.origins));
      view_.remove(id);
    }
    std::ranges::sort(node.origins);
    node.place = source_.nodes[node.origins[0]].place;
    node.name = source_.values[patch.outputs[0]].name;
    for (size_t i = 1; i < patch.outputs.size(); ++i) {
      // After "attn.q", "attn.k" is just "k". A layer's number alone would say nothing.
      const std::string& name = source_.values[patch.outputs[i]].name;
      const size_t stem = name.rfind('.') + 1;
      const bool shorten = node.name.starts_with(name.substr(0, stem)) &&
                           name.find_first_not_of("0123456789", stem) != std::string::npos;
      node.name += "," + (shorten ? name.substr(stem) : name);
    }
    decisions_.push_back({rule.name, node.origins});
    view_.insert(slot, std::move(node));
  }

  const runtime::Graph& source_;
  View view_;
  std::vector<Decision> decisions_;
};

std::vector<std::string> rule_names() {
  std::vector<std::string> names;
  for (const auto& pass : passes()) {
    for (const Rule& rule : pass) names.emplace_back(rule.name);
  }
  return names;
}

Fused fuse(const runtime::Graph& graph, std::span<const std::string> disabled) {
  const std::vector<std::string> names = rule_names();
  for (const std::string& name : disabled) index_named("fusion rule", name, names, std::identity());
  Driver driver(graph);
  for (const auto& pass : passes()) {
    for (NodeId id = 0; id < graph.nodes.size(); ++id) {
      for (const Rule& rule : pass) {
        if (std::ranges::count(disabled, rule.name) == 0) driver.offer(rule, id);
      }
    }
  }
  return driver.finish();
}

}  // namespace fuselet::fusion
