#include "profile/json.h"
#include "profile/pass.h"
#include "runtime/messages.h"

namespace fuselet {
namespace {

std::string row(const NodeProfile& node, std::string_view indent, double total_ms) {
  return fmt::format("{:<66.66} {:>9.4f} {:>5.1f}% {:>8.1f} {:>7.1f}\n",
                     fmt::format("{}{}  {}", indent, node.name, node.op), node.median_ms,
                     100 * node.median_ms / total_ms, node.flops / node.median_ms / 1e6,
                     node.bytes / node.median_ms / 1e6);
}

Json to_json(const GraphProfile& graph) {
  Json nodes = Json::array();
  for (const NodeProfile& node : graph.nodes) {
    nodes.push_back({{"name", node.name},
                     {"op", node.op},
                     {"origins", node.origins},
                     {"median_ms", node.median_ms},
                     {"modelled_flops", node.flops},
                     {"modelled_bytes", node.bytes}});
  }
  return {
      {"median_ms", graph.median_ms}, {"workspace_bytes", graph.workspace_bytes}, {"nodes", nodes}};
}

}  // namespace

std::string Profile::text() const {
  std::string text =
      fmt::format("{}, {}, on {} with {} thread{}\n\n", name, profiler::describe(workload), isa,
                  threads, threads == 1 ? "" : "s");
  text +=
      fmt::format("speed-up    {:.2f}x ({:.2f} to {:.2f}): {:.4g} ms fused, {:.4g} ms unfused\n",
                  speedup, speedup_low, speedup_high, fused.median_ms, unfused.median_ms);
  text +=
      fmt::format("workspace   {} fused, {} unfused\n", bytes_text(double(fused.workspace_bytes)),
                  bytes_text(double(unfused.workspace_bytes)));
  text += fmt::format("results     differ by at most {:.2g}\n\n", max_abs_diff);
  text +=
      fmt::format("{:<66} {:>9} {:>6} {:>8} {:>7}\n", "fused node, then the nodes that it replaced",
                  "ms", "share", "GFLOP/s", "GB/s");
  for (const NodeProfile& node : fused.nodes) {
    text += row(node, "", fused.median_ms);
    for (const size_t origin : node.origins)
      text += row(unfused.nodes[origin], "    ", unfused.median_ms);
  }
  return text + "\nTimes are measured. Operations and bytes are modelled from shapes.\n";
}

std::string Profile::json() const {
  return json_text({{"name", name},
                    {"isa", isa},
                    {"threads", threads},
                    {"tokens", workload.tokens},
                    {"speedup", speedup},
                    {"speedup_low", speedup_low},
                    {"speedup_high", speedup_high},
                    {"max_abs_diff", max_abs_diff},
                    {"fused", to_json(fused)},
                    {"unfused", to_json(unfused)}});
}

}  // namespace fuselet
