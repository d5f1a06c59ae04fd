#include <fmt/format.h>

#include "models/boundary.h"
#include "models/loader.h"
#include "profile/json.h"
#include "profile/pass.h"
#include "runtime/executor.h"
#include "runtime/messages.h"

namespace fuselet {
namespace {

using runtime::Graph;

Json nodes_of(const Graph& graph) {
  const auto names = [&](const std::vector<runtime::ValueId>& values) {
    Json list = Json::array();
    for (const runtime::ValueId value : values) list.push_back(graph.values[value].name);
    return list;
  };
  Json nodes = Json::array();
  for (const runtime::Node& node : graph.nodes) {
    nodes.push_back({{"name", node.name},
                     {"op", node.op->describe()},
                     {"inputs", names(node.inputs)},
                     {"outputs", names(node.outputs)},
                     {"shape", graph.shape_text(node.outputs[0])},
                     {"place", node.place}});
  }
  return nodes;
}

Json decisions_of(const Graph& unfused, const std::vector<fusion::Decision>& decisions, bool made) {
  Json list = Json::array();
  for (const fusion::Decision& decision : decisions) {
    if (decision.refusal.empty() != made) continue;
    Json entry{{"rule", decision.rule}, {"place", unfused.nodes[decision.nodes[0]].place}};
    for (const size_t node : decision.nodes) entry["nodes"].push_back(unfused.nodes[node].name);
    if (!made) entry["reason"] = decision.refusal;
    list.push_back(entry);
  }
  return list;
}

Json arena_of(const models::Compiled& model, const Workload& workload) {
  const Graph& graph = model.program.graph;
  runtime::Batch batch;
  batch.reset(graph.axes.size());
  for (size_t i = 0; i < workload.batch; ++i) {
    batch.add({.wanted = workload.tokens});
    for (runtime::Axis axis = 0; axis < graph.axes.size(); ++axis) {
      if (axis != runtime::kPooled) batch.set_length(axis, i, workload.tokens);
    }
  }
  const ops::Context context(model.defaults);
  const runtime::ArenaPlan plan = runtime::Executor(model.program, context).plan_for(batch);
  Json buffers = Json::array();
  const auto add = [&](const std::string& name, const runtime::Lease& lease) {
    if (lease.bytes == 0) return;
    buffers.push_back({{"name", name},
                       {"offset", lease.offset},
                       {"bytes", lease.bytes},
                       {"first", lease.first},
                       {"last", lease.last}});
  };
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const runtime::ValueId value : graph.nodes[i].outputs)
      add(graph.values[value].name, plan.leases[value]);
    add("scratch of " + graph.nodes[i].name, plan.leases[graph.values.size() + i]);
  }
  return {{"bytes", plan.bytes}, {"buffers", buffers}};
}

std::string joined(const Json& names) {
  return fmt::format("{}", fmt::join(names.get<std::vector<std::string>>(), ", "));
}

std::string render(const Json& facts, const Workload& workload) {
  const auto word = [](const Json& value) { return value.get<std::string>(); };
  std::string text = word(facts["name"]) + "\n";
  for (const char* side : {"before", "after"}) {
    text += fmt::format("\n{} nodes {} fusion\n", facts[side].size(), side);
    for (size_t index = 0; const Json& node : facts[side]) {
      text += fmt::format("{:>4}  {} = {} of {}: {}\n", index++, word(node["name"]),
                          word(node["op"]), joined(node["inputs"]), word(node["shape"]));
    }
  }
  text += fmt::format("\n{} fusions made\n", facts["fusions"].size());
  for (const Json& made : facts["fusions"]) {
    text += fmt::format("  {:<17} {}\n", word(made["rule"]), joined(made["nodes"]));
  }
  text += fmt::format("\n{} refused\n", facts["refusals"].size());
  for (const Json& refused : facts["refusals"]) {
    text += fmt::format("  {}: {} of '{}': {}\n", word(refused["place"]), word(refused["rule"]),
                        joined(refused["nodes"]), word(refused["reason"]));
  }
  text += fmt::format("\nArena for {}: {} ({} unfused)\n  {:>12} {:>10}  {:<9} value\n",
                      profiler::describe(workload), bytes_text(facts["arena"]["bytes"]),
                      bytes_text(facts["unfused_arena_bytes"]), "offset", "size", "nodes");
  for (const Json& buffer : facts["arena"]["buffers"]) {
    text += fmt::format("  {:>12} {:>10}  {:<9} {}\n", size_t(buffer["offset"]),
                        bytes_text(buffer["bytes"]),
                        fmt::format("{}-{}", size_t(buffer["first"]), size_t(buffer["last"])),
                        word(buffer["name"]));
  }
  return text;
}

}  // namespace

Explanation explain(const Target& target, const LoadOptions& load, const Workload& workload) {
  return boundary([&] {
    models::Loader loader(target, load);
    const Model model = loader.compile();
    const Model unfused = loader.compile(fusion::rule_names());
    const Graph& graph = loader.blueprint().graph;
    const Json facts{{"name", model.name()},
                     {"before", nodes_of(graph)},
                     {"after", nodes_of(model.compiled().program.graph)},
                     {"fusions", decisions_of(graph, model.compiled().decisions, true)},
                     {"refusals", decisions_of(graph, model.compiled().decisions, false)},
                     {"arena", arena_of(model.compiled(), workload)},
                     {"unfused_arena_bytes", arena_of(unfused.compiled(), workload)["bytes"]}};
    return Explanation{render(facts, workload), json_text(facts)};
  });
}

}  // namespace fuselet
