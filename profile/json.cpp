// Reports as JSON: for programs, for the page, and for trace viewers.
#include "profile/json.h"

#include <algorithm>

#include "profile/outline.h"
#include "profile/page/page.h"
#include "profile/pass.h"

namespace fuselet {
namespace {

template <class Range, class Convert>
Json list_of(const Range& items, const Convert& convert) {
  Json list = Json::array();
  for (const auto& item : items) list.push_back(convert(item));
  return list;
}

Json node_json(const NodeProfile& node) {
  return {{"name", node.name},
          {"op", node.op},
          {"class", node.op_class},
          {"shape", node.shape},
          {"place", node.place},
          {"repeats", node.turns.size()},
          {"inputs", node.inputs},
          {"outputs", node.outputs},
          {"graph_inputs", node.graph_inputs},
          {"graph_outputs", node.graph_outputs},
          {"sources", node.sources},
          {"origins", node.origins}};
}

Json timed_node_json(const NodeProfile& node) {
  Json json = node_json(node);
  json.update({{"median_ms", node.median_ms},
               {"integer", node.integer},
               {"precision", node.precision},
               {"peak_gflops", node.peak_gflops},
               {"modelled_flops", node.flops},
               {"modelled_bytes", node.bytes},
               {"bound", node.bound()},
               {"share_of_limit", node.share_of_limit()}});
  return json;
}

Json buffer_json(const GraphProfile::Buffer& buffer) {
  return {{"name", buffer.name},
          {"offset", buffer.offset},
          {"bytes", buffer.bytes},
          {"first", buffer.first},
          {"last", buffer.last}};
}

Json fusion_json(const Fusion& fusion) {
  Json json{{"rule", fusion.rule},
            {"place", fusion.place},
            {"nodes", fusion.nodes},
            {"repeats", fusion.repeats}};
  if (!fusion.reason.empty()) json["reason"] = fusion.reason;
  return json;
}

/// Only the page needs what happens turn by turn.
Json graph_json(const GraphProfile& graph, bool for_page) {
  Json json{{"fits", graph.fits},
            {"median_ms", graph.fits ? Json(graph.median_ms) : Json()},
            {"workspace_bytes", graph.workspace_bytes},
            {"nodes", list_of(graph.nodes, graph.fits ? timed_node_json : node_json)}};
  if (!graph.fits) return json;
  json["modelled_bytes"] = graph.total(&NodeProfile::bytes);
  for (const char* op_class : profiler::kClassNames) {
    json["ms_by_class"][op_class] = graph.total(&NodeProfile::median_ms, op_class);
  }
  if (!for_page) return json;
  json["turn_ms"] = list_of(graph.schedule, [](const auto& turn) { return turn.median_ms; });
  json["arena"] = list_of(graph.arena, buffer_json);
  std::vector<std::string_view> classes(graph.schedule.size() + 1, profiler::kClassNames.back());
  for (const NodeProfile& node : graph.nodes) {
    for (const size_t turn : node.turns) classes[turn] = node.op_class;
  }
  for (Json& buffer : json["arena"]) buffer["class"] = classes[buffer["first"].get<size_t>()];
  return json;
}

Json speedup_json(const std::optional<Speedup>& speedup) {
  if (!speedup) return Json::object({{"speedup", nullptr}});
  return {{"speedup", speedup->median},    {"speedup_low", speedup->low},
          {"speedup_high", speedup->high}, {"within_noise", speedup->is_within_noise()},
          {"verdict", speedup->verdict()}, {"rounds", speedup->rounds}};
}

Json ablation_json(const Ablation& ablation) {
  Json json{{"rule", ablation.rule},
            {"extra_nodes", ablation.extra_nodes},
            {"workspace_bytes", ablation.workspace_bytes},
            {"fits", ablation.fits}};
  json.update(speedup_json(ablation.speedup));
  return json;
}

Json comparison_json(const Comparison& result, bool for_page) {
  Json json{{"workload", profiler::describe(result.workload)},
            {"tokens", result.workload.tokens},
            {"batch", result.workload.batch},
            {"depth", result.workload.depth},
            {"decode", result.workload.decode}};
  json.update(speedup_json(result.speedup));
  json.update({{"max_abs_diff", result.speedup ? Json(result.max_abs_diff) : Json()},
               {"max_abs_value", result.speedup ? Json(result.max_abs_value) : Json()},
               {"fused", graph_json(result.fused, for_page)},
               {"unfused", graph_json(result.unfused, for_page)},
               {"ablations", list_of(result.ablations, ablation_json)}});
  return json;
}

Json profile_json(const Profile& profile, bool for_page) {
  Json json{{"name", profile.name},
            {"cpu", profile.cpu},
            {"isa", profile.isa},
            {"threads", profile.threads},
            {"random_weights", profile.random_weights},
            {"limits", limits_json(profile.limits)},
            {"refusals", list_of(profile.refusals, fusion_json)}};
  if (for_page) {
    json["headline"] = &profile.headline() - profile.sweep.data();
  } else {
    json.update(comparison_json(profile.headline(), false));
  }
  if (for_page || profile.sweep.size() > 1) {
    for (const Comparison& result : profile.sweep) {
      json["sweep"].push_back(comparison_json(result, for_page));
    }
  }
  return json;
}

void add_trace(Json& events, size_t process, const std::string& title, const GraphProfile& graph,
               size_t lanes) {
  const auto call = [&](const char* what, size_t lane, const std::string& name) {
    events.push_back(
        {{"ph", "M"}, {"name", what}, {"pid", process}, {"tid", lane}, {"args", {{"name", name}}}});
  };
  for (const GraphProfile::Span& span : graph.spans) {
    events.push_back({{"ph", "X"},
                      {"name", graph.schedule[span.turn].name},
                      {"pid", process},
                      {"tid", span.lane},
                      {"ts", span.start_us - graph.spans[0].start_us},
                      {"dur", span.end_us - span.start_us}});
    lanes = std::max(lanes, span.lane);
  }
  call("process_name", 0, title);
  for (size_t lane = 0; lane <= lanes; ++lane) {
    call("thread_name", lane, lane == 0 ? "nodes" : "thread " + std::to_string(lane));
  }
}

}  // namespace

Json limits_json(const Limits& limits) {
  return {
      {"float32_gflops", limits.float32_gflops}, {"paired_gflops", limits.paired_gflops},
      {"int8_gops", limits.int8_gops},           {"memory_gb_per_s", limits.memory_gb_per_s},
      {"cache_gb_per_s", limits.cache_gb_per_s}, {"fastest_cache_gb_per_s", limits.gb_per_s(0)}};
}

std::string Profile::json() const { return json_text(profile_json(*this, false)); }

std::string Profile::html() const {
  // No name can end the script element that holds the data, if none has a '<' left in it.
  std::string data;
  for (const char c : json_text(profile_json(*this, true), -1)) {
    data += c == '<' ? "\\u003c" : std::string(1, c);
  }
  constexpr std::string_view kSlot = "PROFILE_DATA";
  std::string page(profiler::page_template());
  return page.replace(page.find(kSlot), kSlot.size(), data);
}

std::string Profile::trace() const {
  Json events = Json::array();
  for (size_t process = 1; const Comparison& result : sweep) {
    const std::string title = name + ", " + profiler::describe(result.workload);
    if (result.fused.fits) add_trace(events, process++, title + ", fused", result.fused, threads);
    if (result.unfused.fits)
      add_trace(events, process++, title + ", unfused", result.unfused, threads);
  }
  return json_text({{"traceEvents", events}, {"displayTimeUnit", "ns"}}, -1);
}

std::string profiler::Outline::json(const std::string& name) const {
  return json_text(
      {{"name", name},
       {"before", list_of(unfused.nodes, node_json)},
       {"after", list_of(fused.nodes, node_json)},
       {"fusions", list_of(fusions, fusion_json)},
       {"refusals", list_of(refusals, fusion_json)},
       {"arena",
        {{"bytes", fused.workspace_bytes}, {"buffers", list_of(fused.arena, buffer_json)}}},
       {"unfused_arena_bytes", unfused.workspace_bytes}});
}

std::string Check::json() const {
  const auto value_json = [](const Value& value) -> Json {
    return {{"name", value.name},   {"node", value.node},   {"op", value.op},
            {"place", value.place}, {"fused", value.fused}, {"error", value.error}};
  };
  return json_text({{"name", name},
                    {"isa", isa},
                    {"tolerance", tolerance},
                    {"departure", departure() != nullptr ? value_json(*departure()) : Json()},
                    {"values", list_of(values, value_json)}});
}

}  // namespace fuselet
