#include <set>

#include "models/boundary.h"
#include "models/loader.h"
#include "profile/lines.h"
#include "profile/outline.h"
#include "profile/pass.h"
#include "runtime/messages.h"

namespace fuselet {
namespace {

using profiler::Lines;
using profiler::Outline;
using profiler::times;

void add_graph(Lines& lines, const GraphProfile& graph, std::string_view when) {
  lines.skip();
  lines.add("{} nodes {} fusion", graph.schedule.size(), when);
  for (const NodeProfile& node : graph.nodes) {
    lines.add("{:>4}  {} = {} of {}: {}{}", node.turns[0], node.name, node.op,
              fmt::join(node.inputs, ", "), node.shape, times(node.turns.size()));
  }
}

size_t count_of(const std::vector<Fusion>& fusions) {
  size_t count = 0;
  for (const Fusion& fusion : fusions) count += fusion.repeats;
  return count;
}

std::string text_of(const std::string& name, const Outline& outline, const Workload& workload) {
  Lines lines;
  lines.add("{}", name);
  add_graph(lines, outline.unfused, "before");
  add_graph(lines, outline.fused, "after");
  lines.skip();
  lines.add("{} fusions made", count_of(outline.fusions));
  for (const Fusion& made : outline.fusions) {
    lines.add("  {:<17} {}{}", made.rule, fmt::join(made.nodes, ", "), times(made.repeats));
  }
  lines.skip();
  lines.add("{} refused", count_of(outline.refusals));
  for (const Fusion& refused : outline.refusals) {
    lines.add("  {}{}{} of '{}'{}: {}", refused.place, refused.place.empty() ? "" : ": ",
              refused.rule, refused.nodes[0], times(refused.repeats), refused.reason);
  }
  lines.skip();
  lines.add("Arena for {}: {} ({} unfused)", profiler::describe(workload),
            bytes_text(double(outline.fused.workspace_bytes)),
            bytes_text(double(outline.unfused.workspace_bytes)));
  constexpr const char* kRow = "  {:>12} {:>10}  {:<9} {}";
  lines.add(kRow, "offset", "size", "nodes", "value");
  std::set<std::string> shown;
  for (const auto& [value, offset, bytes, first, last] : outline.fused.arena) {
    if (!shown.insert(profiler::without_layer_numbers(value)).second) continue;
    lines.add(kRow, offset, bytes_text(double(bytes)), fmt::format("{}-{}", first, last), value);
  }
  if (const size_t hidden = outline.fused.arena.size() - shown.size(); hidden > 0) {
    lines.add("  and {} like these, in later layers", hidden);
  }
  return lines.text;
}

/// For a quoted label, in which Graphviz still reads backslashes and HTML entities.
std::string escaped(std::string_view text) {
  std::string result;
  for (const char c : text) {
    if (c == '"' || c == '\\') result += '\\';
    result += c == '&' ? "&amp;" : std::string(1, c);
  }
  return result;
}

/// The unfused graph, with a box around the nodes that each fused node replaces.
std::string dot_of(const std::string& name, const Outline& outline) {
  Lines lines;
  lines.add("digraph {{");
  lines.add(R"(  label="{}"; labelloc=t; fontname=Helvetica; newrank=true)", escaped(name));
  lines.add("  node [shape=box, style=filled, fillcolor=white, fontname=Helvetica]");
  for (size_t group = 0; const NodeProfile& fused : outline.fused.nodes) {
    if (fused.origins.size() == 1) continue;
    lines.add(R"(  subgraph cluster{} {{ label="{}{}"; labeljust=l; bgcolor="#dbe7fb"; n{} }})",
              group++, escaped(fused.name), times(fused.turns.size()),
              fmt::join(fused.origins, "; n"));
  }
  for (size_t i = 0; const NodeProfile& node : outline.unfused.nodes) {
    lines.add(R"(  n{} [label="{}{}\n{}"])", i, escaped(node.name), times(node.turns.size()),
              escaped(node.op));
    for (const size_t source : node.sources) {
      lines.add("  n{} -> n{}{}", source, i, source < i ? "" : " [style=dashed, constraint=false]");
    }
    for (const std::string& port : node.graph_inputs) {
      lines.add(R"(  "in {0}" [label="{0}", shape=oval]; "in {0}" -> n{1})", escaped(port), i);
    }
    for (const std::string& port : node.graph_outputs) {
      lines.add(R"(  "out {0}" [label="{0}", shape=oval]; n{1} -> "out {0}")", escaped(port), i);
    }
    ++i;
  }
  lines.add("}}");
  return lines.text;
}

}  // namespace

Explanation explain(const Target& target, const LoadOptions& load, const Workload& workload) {
  return boundary([&] {
    models::Loader loader(target, load);
    const Model model = loader.compile();
    const Outline outline(model, loader.compile_unfused(), workload);
    return Explanation{text_of(model.name(), outline, workload), outline.json(model.name()),
                       dot_of(model.name(), outline)};
  });
}

}  // namespace fuselet
