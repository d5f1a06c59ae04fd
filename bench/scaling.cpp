// How the cost of loading, fusing, planning and attention grows when the job is ten times as large.
#include <fmt/format.h>

#include "fuselet/session.h"
#include "models/loader.h"
#include "runtime/timing.h"

namespace fuselet {
namespace {

double least_milliseconds(int rounds, const std::function<void()>& work) {
  double least = 1e30;
  for (int round = 0; round < rounds; ++round) {
    const runtime::Stopwatch watch;
    work();
    least = std::min(least, 1e3 * watch.seconds());
  }
  return least;
}

/// Layers of four nodes. In a wide graph all read the input, and all their results are joined.
Target graph_of(size_t nodes, bool wide) {
  std::string text = "inputs: {h0: 16}\noutputs: y\nnodes:\n";
  std::string joined;
  for (size_t i = 1; i <= nodes / 4; ++i) {
    text += fmt::format(
        "  n{0}: {{op: rms_norm, in: h{1}}}\n  l{0}: {{op: linear, in: n{0}, weight: w{0}, out: "
        "16}}\n"
        "  a{0}: {{op: silu, in: l{0}}}\n  h{0}: {{op: add, in: [a{0}, h{1}]}}\n",
        i, wide ? 0 : i - 1);
    if (wide || i == nodes / 4) joined += fmt::format("h{}, ", i);
  }
  return Target::Yaml{text + "  y: {op: concat, in: [" + joined + "h0]}\n"};
}

void time_graph(size_t nodes, bool wide) {
  const Target target = graph_of(nodes, wide);
  const models::Loader loader(target, {});
  Session unfused(load(target, {.fuse = false}));
  const Arrays inputs = unfused.model().random_inputs(16);
  fmt::print("{} graph of {:5} nodes: load {:6.1f} ms, of which fusion {:5.1f}; plan {:5.1f} ms\n",
             wide ? "wide" : "deep", nodes, least_milliseconds(5, [&] { load(target); }),
             least_milliseconds(5, [&] { fusion::fuse(loader.blueprint().graph, {}); }),
             least_milliseconds(5, [&] { unfused.memory_for(inputs); }));
}

void time_attention(size_t tokens, const char* window) {
  Session session(load(Target::Yaml{fmt::format(
      "{{inputs: {{x: 64}}, outputs: y, nodes: {{y: {{op: attention, in: [x, x, x], head_dim: 64, "
      "causal: true, window: {}}}}}}}",
      window)}));
  const Arrays inputs = session.model().random_inputs(tokens);
  Arrays outputs = session.allocate_outputs(inputs);
  const double time = least_milliseconds(3, [&] { session.run(inputs, outputs); });
  fmt::print("causal attention, window {}, {:5} tokens: {:7.1f} ms, workspace {:.1f} MiB\n", window,
             tokens, time, double(session.workspace_bytes()) / (1 << 20));
}

}  // namespace
}  // namespace fuselet

int main() try {
  for (const bool wide : {false, true}) {
    for (const size_t nodes : {1000, 10000}) fuselet::time_graph(nodes, wide);
  }
  for (const char* window : {"null", "1024"}) {
    for (const size_t tokens : {4096, 40960}) fuselet::time_attention(tokens, window);
  }
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
