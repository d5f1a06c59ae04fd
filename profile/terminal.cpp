// The profile for a terminal of 100 columns.
#include <algorithm>
#include <cmath>

#include "profile/lines.h"
#include "profile/outline.h"
#include "profile/pass.h"
#include "runtime/messages.h"

namespace fuselet {
namespace {

using profiler::Lines;
constexpr const char* kTooLarge = "does not fit in memory";

/// Cuts the middle out, since names differ at their ends. It counts bytes, so it errs short.
std::string shortened(const std::string& text, size_t width) {
  if (text.size() <= width) return text;
  size_t head = width / 3;
  size_t tail = text.size() - (width - head - 2);
  const auto inside_character = [&](size_t i) { return (text[i] & 0xC0) == 0x80; };
  while (head > 0 && inside_character(head)) --head;
  while (inside_character(tail)) ++tail;
  return text.substr(0, head) + ".." + text.substr(tail);
}

/// Three or more digits, and no exponent.
std::string figure(double value) {
  const int decimals = value > 0 ? std::clamp(2 - int(std::floor(std::log10(value))), 0, 5) : 0;
  return fmt::format("{:.{}f}", value, decimals);
}

std::string time_of(const GraphProfile& graph, double ms) { return graph.fits ? figure(ms) : "-"; }
std::string workspace_of(const GraphProfile& graph) {
  return bytes_text(double(graph.workspace_bytes));
}
std::string with_interval(const Speedup& speedup) {
  return fmt::format("{} ({:.2f} to {:.2f})", speedup.verdict(), speedup.low, speedup.high);
}

void add_verdict(Lines& lines, const Comparison& result) {
  const GraphProfile& fused = result.fused;
  const GraphProfile& unfused = result.unfused;
  const auto other = [&](const std::string& amount) {
    return unfused.fits ? fmt::format(", {} unfused", amount) : "";
  };
  if (result.speedup) {
    lines.add("speed-up     {}, at 99% confidence from {} rounds", with_interval(*result.speedup),
              result.speedup->rounds);
  } else {
    lines.add("speed-up     unknown: the unfused graph {}", kTooLarge);
  }
  lines.add("time         {} ms fused ({} tokens/s){}", figure(fused.median_ms),
            figure(double(result.workload.tokens * result.workload.batch) * 1e3 / fused.median_ms),
            other(figure(unfused.median_ms) + " ms"));
  lines.add("workspace    {} fused, {} unfused", workspace_of(fused), workspace_of(unfused));
  lines.add("bytes moved  {} fused{} (modelled)", bytes_text(fused.total(&NodeProfile::bytes)),
            other(bytes_text(unfused.total(&NodeProfile::bytes))));
  if (result.speedup) {
    lines.add("results      differ by at most {:.2g}, on values up to {:.3g}", result.max_abs_diff,
              result.max_abs_value);
  }
  const NodeProfile& slowest = *std::ranges::max_element(fused.nodes, {}, &NodeProfile::median_ms);
  lines.add("slowest      {}: {:.0f}% of the time, at {:.0f}% of the {} limit",
            shortened(slowest.name, 36),
            100 * slowest.median_ms / fused.total(&NodeProfile::median_ms),
            100 * slowest.share_of_limit(), slowest.bound());
}

void add_sweep(Lines& lines, const std::vector<Comparison>& sweep) {
  constexpr const char* kRow = "{:<19} {:>9} {:>10}  {:<33} {:>11} {:>12}";
  lines.skip();
  lines.add(kRow, "tokens", "fused ms", "unfused ms", "speed-up", "workspace", "unfused");
  for (const auto& [workload, fused, unfused, speedup, diff, scale, ablations] : sweep) {
    lines.add(kRow, fmt::format("{}{}", workload.tokens, workload.decode ? " one at a time" : ""),
              time_of(fused, fused.median_ms), time_of(unfused, unfused.median_ms),
              speedup ? with_interval(*speedup)
                      : fmt::format("{}fused {}", fused.fits ? "un" : "", kTooLarge),
              workspace_of(fused), workspace_of(unfused));
  }
}

void add_nodes(Lines& lines, const Comparison& result) {
  constexpr const char* kRow = "{:<45.45} {:>8} {:>8} {:>6} {:>8} {:>6} {:>5} {}";
  const auto add = [&](const std::string& label, const NodeProfile& node, double total_ms,
                       const std::string& fused_ms, const std::string& unfused_ms) {
    lines.add(kRow, label, fused_ms, unfused_ms,
              fmt::format("{:.1f}%", 100 * node.median_ms / total_ms),
              fmt::format("{:.1f}", node.flops / node.median_ms / 1e6),
              fmt::format("{:.1f}", node.bytes / node.median_ms / 1e6),
              fmt::format("{:.0f}%", 100 * node.share_of_limit()), node.bound());
  };
  const double fused_total = result.fused.total(&NodeProfile::median_ms);
  const double unfused_total = result.unfused.total(&NodeProfile::median_ms);
  lines.skip();
  lines.add("{:<45} {:>8} {:>8} {:>6}  {:-^28}", "", "fused", "unfused", "", " modelled ");
  lines.add(kRow, "node, and the nodes that it replaced", "ms", "ms", "share", "GFLOP/s", "GB/s",
            "of", "limit");
  for (const NodeProfile& node : result.fused.nodes) {
    double replaced_ms = 0;
    for (const size_t origin : node.origins) replaced_ms += result.unfused.nodes[origin].median_ms;
    const bool listed = node.origins.size() > 1 && result.unfused.fits;
    add(fmt::format("{}{}  {}", shortened(node.name, 36), profiler::times(node.turns.size()),
                    listed ? "" : node.op),
        node, fused_total, figure(node.median_ms), time_of(result.unfused, replaced_ms));
    if (!listed) continue;
    for (const size_t origin : node.origins) {
      const NodeProfile& old = result.unfused.nodes[origin];
      add(fmt::format("  {}  {}", shortened(old.name, 32), old.op), old, unfused_total, "",
          figure(old.median_ms));
    }
  }
  lines.skip();
  const auto add_total = [&](std::string_view label, std::string_view op_class) {
    const double ms = result.fused.total(&NodeProfile::median_ms, op_class);
    const double unfused_ms = result.unfused.total(&NodeProfile::median_ms, op_class);
    lines.add("{:<45} {:>8} {:>8} {:>5.1f}%", label, figure(ms),
              time_of(result.unfused, unfused_ms), 100 * ms / fused_total);
  };
  for (const char* op_class : profiler::kClassNames) add_total(op_class, op_class);
  add_total("all nodes, timed one by one", "");
}

void add_ablations(Lines& lines, const Comparison& result) {
  constexpr const char* kRow = "{:<19} {:<38} {:>11} {:>18}";
  lines.skip();
  lines.add("What each rule adds to the others, for {}", profiler::describe(result.workload));
  lines.add(kRow, "rule", "speed-up", "nodes saved", "workspace without");
  for (const Ablation& ablation : result.ablations) {
    lines.add(kRow, ablation.rule,
              ablation.speedup ? with_interval(*ablation.speedup)
              : ablation.fits  ? "nothing to fuse"
                               : fmt::format("{} without it", kTooLarge),
              ablation.extra_nodes, bytes_text(double(ablation.workspace_bytes)));
  }
}

}  // namespace

std::string Profile::text() const {
  const Comparison& result = headline();
  Lines lines;
  lines.add("{}, {}, on {} with {}", shortened(name, 28), profiler::describe(result.workload), isa,
            counted(threads, "thread"));
  lines.skip();
  add_verdict(lines, result);
  if (!refusals.empty()) {
    lines.add("refused      {}; 'fuselet explain' says why", counted(refusals.size(), "fusion"));
  }
  if (sweep.size() > 1) add_sweep(lines, sweep);
  add_nodes(lines, result);
  for (const Comparison& comparison : sweep) {
    if (comparison.fused.fits && !comparison.ablations.empty()) add_ablations(lines, comparison);
  }
  lines.skip();
  lines.add("Times and limits are measured. Operations and bytes are modelled from shapes.");
  lines.add(
      "Limits: {:.0f} GFLOP/s in float32, {:.0f} in int8; {:.0f} GB/s from memory, up to {:.0f} "
      "from cache.",
      limits.float32_gflops, limits.int8_gops, limits.memory_gb_per_s, limits.gb_per_s(0));
  if (std::ranges::max(result.fused.nodes, {}, &NodeProfile::share_of_limit).share_of_limit() >
      1.1) {
    lines.add("A node passes its limit if the machine was busy while the limits were measured.");
  }
  return lines.text;
}

}  // namespace fuselet
