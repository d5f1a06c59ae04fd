#include "profile/outline.h"

#include <fmt/format.h>

#include <algorithm>

#include "models/loader.h"
#include "ops/support.h"
#include "profile/pass.h"
#include "runtime/stepper.h"

namespace fuselet::profiler {
namespace {

using runtime::Graph;
using runtime::kMostSequences;
using runtime::ValueId;

runtime::ArenaPlan plan_of(const Model& model, const Workload& workload) {
  require(workload.tokens > 0 && workload.batch > 0 && workload.batch <= kMostSequences,
          "there must be at least one token, and from 1 to {} sequences", kMostSequences);
  const runtime::Program& program = model.compiled().program;
  const ops::Context context(model.compiled().defaults);
  const size_t rows = steps(workload) ? runtime::kChunkRows : runtime::uncached_chunk_rows(context);
  const size_t length = workload.decode   ? 1
                        : steps(workload) ? std::min(workload.tokens, rows)
                                          : workload.tokens;
  ops::KvCache cache;  // a plan only asks whether there is one
  runtime::Batch batch;
  batch.reset(program.graph.axes.size());
  for (size_t i = 0; i < workload.batch; ++i) {
    batch.add({.position = workload.depth + workload.tokens - length,
               .wanted = model.is_decoder() ? 1 : length,
               .caches = steps(workload) ? &cache : nullptr});
    for (runtime::Axis axis = 0; axis < batch.axes(); ++axis) {
      if (axis != runtime::kPooled) batch.set_length(axis, i, length);
    }
  }
  return runtime::Executor(program, context).plan_for(batch, rows);
}

void lay_out(const Model& model, const Workload& workload, GraphProfile& profile) {
  const runtime::Program& program = model.compiled().program;
  const runtime::ArenaPlan plan = plan_of(model, workload);
  std::vector<std::string> names;
  names.reserve(plan.leases.size());
  for (const runtime::Value& value : program.graph.values) names.push_back(value.name);
  for (const runtime::Node& node : program.graph.nodes) names.push_back("scratch of " + node.name);
  for (const ValueId value : program.carried) names.push_back("last token of " + names[value]);
  names.resize(plan.leases.size(), "rope angles");
  for (size_t i = 0; i < names.size(); ++i) {
    const auto& [bytes, first, last, offset] = plan.leases[i];
    if (bytes > 0) profile.arena.push_back({names[i], offset, bytes, first, last});
  }
  std::ranges::stable_sort(profile.arena, {}, &GraphProfile::Buffer::first);
  profile.workspace_bytes = plan.bytes;
}

template <class T>
void add_once(std::vector<T>& list, const T& item) {
  if (std::ranges::count(list, item) == 0) list.push_back(item);
}

/// Makes one entry of all nodes with the same key, and returns the entry of each node.
std::vector<size_t> fold(const Graph& graph, const std::vector<std::string>& keys,
                         GraphProfile& profile) {
  std::map<std::string_view, size_t> entries;
  std::vector<size_t> entry_of;
  std::vector<std::optional<size_t>> writers(graph.values.size());
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const runtime::Node& node = graph.nodes[i];
    entry_of.push_back(entries.emplace(keys[i], entries.size()).first->second);
    profile.schedule.push_back({node.name});
    profile.nodes.resize(entries.size());
    NodeProfile& entry = profile.nodes[entry_of[i]];
    entry.turns.push_back(i);
    const auto shown = [&](const std::string& name) {
      return entry.turns.size() > 1 ? without_layer_numbers(name) : name;
    };
    entry.name = shown(node.name);
    entry.op = node.op->describe();
    entry.op_class = kClassNames.at(size_t(node.op->op_class()));
    entry.shape = graph.shape_text(node.outputs[0]);
    entry.place = node.place;
    entry.inputs = entry.outputs = {};
    for (const ValueId value : node.inputs) {
      entry.inputs.push_back(shown(graph.values[value].name));
      writers[value] ? add_once(entry.sources, *writers[value])
                     : add_once(entry.graph_inputs, graph.values[value].name);
    }
    for (const ValueId value : node.outputs) {
      entry.outputs.push_back(shown(graph.values[value].name));
      writers[value] = entry_of[i];
    }
  }
  for (const runtime::Port& port : graph.outputs) {
    profile.nodes[writers[port.value].value()].graph_outputs.push_back(port.name);
  }
  return entry_of;
}

/// Nodes are alike if they differ only in their layers' numbers.
std::string likeness(const Graph& graph, size_t index) {
  const runtime::Node& node = graph.nodes[index];
  return fmt::format("{}\n{}\n{}\n{}\n", without_layer_numbers(node.name), node.op->describe(),
                     graph.shape_text(node.outputs[0]), node.place);
}

std::vector<Fusion> fold_decisions(const Model& model, const Graph& unfused, bool made) {
  std::vector<Fusion> fusions;
  std::map<std::string, size_t> entries;
  for (const fusion::Decision& decision : model.compiled().decisions) {
    if (decision.refusal.empty() != made) continue;
    Fusion entry{std::string(decision.rule),
                 {},
                 unfused.nodes[decision.nodes[0]].place,
                 decision.refusal,
                 1};
    std::string key = entry.rule + without_layer_numbers(entry.reason);
    for (const size_t node : decision.nodes) {
      entry.nodes.push_back(unfused.nodes[node].name);
      key += likeness(unfused, node);
    }
    const auto [found, is_new] = entries.emplace(key, fusions.size());
    if (is_new) {
      fusions.push_back(entry);
    } else if (Fusion& first = fusions[found->second]; ++first.repeats == 2) {
      for (std::string& name : first.nodes) name = without_layer_numbers(name);
    }
  }
  return fusions;
}

}  // namespace

std::string without_layer_numbers(std::string_view name) {
  std::string result;
  for (size_t i = 0; i < name.size(); ++i) {
    result += name[i];
    if (name[i] != '.') continue;
    const size_t end = std::min(name.find_first_not_of("0123456789", i + 1), name.size());
    // A name may also stand in a list, or be quoted in a sentence.
    if (end > i + 1 && name.substr(end, 1).find_first_not_of(".,'") == std::string_view::npos) {
      result += '*';
      i = end - 1;
    }
  }
  return result;
}

size_t workspace_bytes(const Model& model, const Workload& workload) {
  return plan_of(model, workload).bytes;
}

Outline::Outline(const Model& fused_model, const Model& unfused_model, const Workload& workload) {
  const Graph& after = fused_model.compiled().graph();
  const Graph& before = unfused_model.compiled().graph();
  std::vector<std::string> keys(after.nodes.size());
  for (size_t i = 0; i < keys.size(); ++i) {
    keys[i] = likeness(after, i);
    for (const size_t origin : after.nodes[i].origins) keys[i] += likeness(before, origin);
  }
  const std::vector<size_t> groups = fold(after, keys, fused);

  // Unfused nodes fold as the nodes that replaced them did, so that the two line up.
  keys.assign(before.nodes.size(), "");
  for (size_t i = 0; i < after.nodes.size(); ++i) {
    for (size_t member = 0; const size_t origin : after.nodes[i].origins) {
      keys[origin] = fmt::format("{} {}", groups[i], member++);
    }
  }
  const std::vector<size_t> entries = fold(before, keys, unfused);
  for (NodeProfile& node : fused.nodes) {
    for (const size_t origin : after.nodes[node.turns[0]].origins) {
      node.origins.push_back(entries[origin]);
    }
  }
  lay_out(fused_model, workload, fused);
  lay_out(unfused_model, workload, unfused);
  fusions = fold_decisions(fused_model, before, true);
  refusals = fold_decisions(fused_model, before, false);
}

}  // namespace fuselet::profiler
