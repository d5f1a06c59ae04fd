// The commands that look at a target rather than use it.
#include <fmt/format.h>

#include "cli/command.h"
#include "fuselet/ops/context.h"
#include "fuselet/profile.h"
#include "profile/json.h"
#include "runtime/messages.h"

namespace fuselet::cli {
namespace {

template <class Own>
struct Options {
  TargetOptions target;
  Own own;
};

std::vector<Option> workload_options(Workload& workload, std::vector<Option> others) {
  others.insert(others.begin(),
                {{"--tokens", "N", &workload.tokens, "Tokens in one pass"},
                 {"--batch", "N", &workload.batch, "Independent sequences"},
                 {"--depth", "N", &workload.depth, "Tokens that are already in the KV cache"}});
  return others;
}

struct InfoOptions {
  ops::ContextOptions context;
  bool limits = false;
  bool json = false;
};

void info(const InfoOptions& options) {
  const ops::Cpu& cpu = ops::this_cpu();
  const ops::Context context(options.context);
  const std::string isa_reason = options.context.isa.empty() ? "the best that it runs" : "--isa";
  const std::string threads_reason =
      options.context.threads == 0 ? cpu.threads_reason : "--threads";
  Json json{{"cpu", cpu.name},
            {"l2_bytes", cpu.l2_bytes},
            {"isas", cpu.isas},
            {"isa", context.isa()},
            {"isa_reason", isa_reason},
            {"threads", context.threads()},
            {"threads_reason", threads_reason}};
  std::string text = fmt::format(
      "cpu      {}, with {} of L2 cache; it runs {}\nisa      {} ({})\nthreads  {} ({})\n",
      cpu.name, bytes_text(double(cpu.l2_bytes)), fmt::join(cpu.isas, ", "), context.isa(),
      isa_reason, context.threads(), threads_reason);
  if (options.limits) {
    const Limits limits = measure_limits(options.context.threads, options.context.isa);
    json["limits"] = {{"float32_gflops", limits.float32_gflops},
                      {"memory_gb_per_s", limits.memory_gb_per_s},
                      {"cache_gb_per_s", limits.cache_gb_per_s}};
    text += fmt::format(
        "limits   {:.0f} GFLOP/s in float32; {:.0f} GB/s from memory, {:.0f} from cache\n",
        limits.float32_gflops, limits.memory_gb_per_s, limits.cache_gb_per_s);
  }
  print(options.json ? json_text(json) : text);
}

}  // namespace

Command explain_command() {
  const auto options = std::make_shared<Options<Workload>>();
  return {"explain",
          "Show the graph before and after fusion, what was refused, and the arena",
          {"examples/llama_layer.yaml", "examples/bert_block.yaml --tokens 512 --json"},
          options->target.with({{"--tokens", "N", &options->own.tokens, "To plan the arena for"}}),
          [options] {
            const TargetOptions& target = options->target;
            const Explanation result =
                explain(target.target(), target.load_options(), options->own);
            print(target.json ? result.json : result.text);
          }};
}

Command profile_command() {
  const auto options = std::make_shared<Options<ProfileOptions>>();
  return {"profile",
          "Time a target fused against unfused",
          {"examples/llama_layer.yaml --tokens 512",
           "examples/llama_layer.yaml --tokens 1 --depth 4096"},
          options->target.with(workload_options(
              options->own.workload, {{"--seconds", "S", &options->own.seconds, "Time to spend"}})),
          [options] {
            const TargetOptions& target = options->target;
            const Profile result = profile(target.target(), target.load_options(), options->own);
            target.note_random_weights();
            print(target.json ? result.json() : result.text());
          }};
}

Command bench_command() {
  const auto options = std::make_shared<Options<BenchOptions>>();
  return {"bench",
          "Measure steady-state speed",
          {"examples/llama_layer.yaml --tokens 512",
           "examples/llama_layer.yaml --decode 64 --depth 1024"},
          options->target.with(workload_options(
              options->own.workload,
              {{"--decode", "N", &options->own.decode, "Also time N tokens, one at a time"},
               {"--seconds", "S", &options->own.seconds, "Time to spend on each figure"}})),
          [options] {
            const Benchmark result = bench(options->target.load(), options->own);
            print(options->target.json ? result.json() : result.text());
          }};
}

Command info_command() {
  const auto options = std::make_shared<InfoOptions>();
  return {"info",
          "Show the CPU, and the instruction set and thread count that were chosen",
          {"--limits"},
          {{"--limits", "", &options->limits, "Also measure peak arithmetic and bandwidth"},
           {"--threads", "N", &options->context.threads, "Instead of the default"},
           {"--isa", "NAME", &options->context.isa, "Instead of the best"},
           {"--json", "", &options->json, "Print one JSON object"}},
          [options] { info(*options); }};
}

}  // namespace fuselet::cli
