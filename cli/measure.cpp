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
  others.insert(others.begin() + 2,
                {{"--batch", "N", &workload.batch, "Independent sequences"},
                 {"--depth", "N", &workload.depth, "Tokens that are already in the KV cache"}});
  return others;
}

struct ProfileRequest {
  Workload base;
  std::vector<size_t> tokens;
  std::vector<size_t> decode;
  std::string html;
  std::string trace;
  std::optional<size_t> mebibytes;
  ProfileOptions options;
};

Profile profile_with_bar(const TargetOptions& target, const ProfileRequest& request) {
  ProfileOptions options = request.options;
  const Workload& base = request.base;
  options.workloads.clear();
  for (const bool decode : {false, true}) {
    for (const size_t tokens : decode ? request.decode : request.tokens) {
      options.workloads.push_back({tokens, base.batch, base.depth, decode});
    }
  }
  if (options.workloads.empty()) options.workloads.push_back(base);
  if (request.mebibytes) options.memory = checked_product(*request.mebibytes, 1 << 20);
  ProgressBar bar;
  options.progress = std::bind_front(&ProgressBar::show, &bar);
  return profile(target.target(), target.load_options(), options);
}

void run_profile(const TargetOptions& target, const ProfileRequest& request) {
  // They are opened before the work, so that a bad path costs no time.
  DistinctFiles files;
  OutputFile* html = request.html.empty() ? nullptr : &files.open(request.html);
  OutputFile* trace = request.trace.empty() ? nullptr : &files.open(request.trace);
  const Profile result = profile_with_bar(target, request);
  if (html != nullptr) html->write(result.html());
  if (trace != nullptr) trace->write(result.trace());
  files.commit();
  if (result.random_weights) target.note_random_weights();
  print(target.json ? result.json() : result.text());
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
    json["limits"] = limits_json(limits);
    text += fmt::format(
        "limits   {:.0f} GFLOP/s in float32, {:.0f} Gop/s in int8; "
        "{:.0f} GB/s from memory, {:.0f} from cache\n",
        limits.float32_gflops, limits.int8_gops, limits.memory_gb_per_s, limits.cache_gb_per_s);
  }
  print(options.json ? json_text(json) : text);
}

}  // namespace

Command explain_command() {
  struct Own {
    Workload workload;
    bool dot = false;
  };
  const auto options = std::make_shared<Options<Own>>();
  return {"explain",
          "Show the graph before and after fusion, what was refused, and the arena",
          {"examples/llama_layer.yaml", "examples/bert_block.yaml --tokens 512 --json",
           "examples/llama_layer.yaml --dot | dot -Tsvg > layer.svg"},
          options->target.with(
              {{"--tokens", "N", &options->own.workload.tokens, "To plan the arena for"},
               {"--dot", "", &options->own.dot, "Print the graph for Graphviz"}}),
          [options] {
            const auto& [target, own] = *options;
            require(!target.json || !own.dot, "give --json or --dot, not both");
            const Explanation result =
                explain(target.target(), target.load_options(), own.workload);
            print(target.json ? result.json : own.dot ? result.dot : result.text);
          }};
}

Command profile_command() {
  const auto options = std::make_shared<Options<ProfileRequest>>();
  ProfileRequest& own = options->own;
  return {"profile",
          "Time a target fused against unfused",
          {"examples/llama_layer.yaml --tokens 512",
           "examples/llama_layer.yaml --tokens 1,16,512,4096 --ablate --html report.html",
           "examples/llama_layer.yaml --decode 16 --depth 4096 --trace trace.json"},
          options->target.with(workload_options(
              own.base,
              {{"--tokens", "N,...", &own.tokens,
                "Tokens in one pass; several make a sweep; default: 128"},
               {"--decode", "N,...", &own.decode, "Time N tokens, one at a time"},
               {"--ablate", "", &own.options.ablate, "Also show what each fusion rule adds"},
               {"--html", "F", &own.html, "Write the report as one page"},
               {"--trace", "F", &own.trace, "Write a Chrome trace of one pass"},
               {"--memory", "MIB", &own.mebibytes, "For workspaces; default: 3/4 of what is free"},
               {"--seconds", "S", &own.options.seconds,
                "Time to spend on each size; default: 3 to 30"}})),
          [options] { run_profile(options->target, options->own); }};
}

Command check_command() {
  struct Own {
    CheckOptions options;
    std::vector<std::string> inputs;
    std::optional<size_t> tokens;
  };
  const auto options = std::make_shared<Options<Own>>();
  Own& own = options->own;
  return {
      "check",
      "Compare every value with float64, and name the first node that departs",
      {"examples/llama_layer.yaml", "examples/llama_layer.yaml --input x=x.npy --tolerance 1e-6"},
      options->target.with(
          {{"--input", "NAME=F.npy", &own.inputs, "Default: seeded random data"},
           {"--tokens", "N", &own.tokens, "Of the random data; default: 16"},
           {"--tolerance", "E", &own.options.tolerance,
            "Of the relative error; default: 1e-5 for a block, 1e-4 for a model"}}),
      [options] {
        auto& [target, own] = *options;
        require(own.inputs.empty() || !own.tokens, "--tokens is for checks without --input");
        const InputFiles files(own.inputs);
        own.options.inputs = files.inputs();
        own.options.tokens = own.tokens.value_or(own.options.tokens);
        const Check result = check(target.target(), target.load_options(), own.options);
        if (result.random_weights) target.note_random_weights();
        print(target.json ? result.json() : result.text());
        if (const Check::Value* first = result.departure()) {
          fail("node '{}' departs from float64", first->node);
        }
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
              {{"--tokens", "N", &options->own.workload.tokens, "Tokens in one pass"},
               {"--decode", "N", &options->own.decode, "Also time N tokens, one at a time"},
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
