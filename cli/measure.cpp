// The commands that time a target: profile and bench.
#include "cli/command.h"
#include "fuselet/profile.h"
#include "ops/support.h"

namespace fuselet::cli {
namespace {

Option batch_option(Workload& workload) {
  return {"--batch", "N", &workload.batch, "Independent sequences"};
}
Option depth_option(Workload& workload) {
  return {"--depth", "N", &workload.depth, "Tokens that are already in the KV cache"};
}

struct ProfileRequest {
  TargetOptions target;
  Workload base;
  std::vector<size_t> tokens;
  std::vector<size_t> decode;
  std::string html;
  std::string trace;
  std::optional<size_t> mebibytes;
  ProfileOptions options;
};

Profile profile_with_bar(const ProfileRequest& request) {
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
  return profile(request.target.target(), request.target.load_options(), options);
}

void run_profile(const ProfileRequest& request) {
  // They are opened before the work, so that a bad path costs no time.
  DistinctFiles files;
  OutputFile* html = request.html.empty() ? nullptr : &files.open(request.html);
  OutputFile* trace = request.trace.empty() ? nullptr : &files.open(request.trace);
  const Profile result = profile_with_bar(request);
  if (html != nullptr) html->write(result.html());
  if (trace != nullptr) trace->write(result.trace());
  files.commit();
  if (result.random_weights) note_random_weights();
  print(request.target.json ? result.json() : result.text());
}

struct BenchRequest {
  TargetOptions target;
  BenchOptions options;
};

void run_bench(const BenchRequest& request) {
  const Benchmark result = bench(request.target.load(), request.options);
  print(request.target.json ? result.json() : result.text());
}

}  // namespace

Command profile_command() {
  const auto request = std::make_shared<ProfileRequest>();
  return {
      "profile",
      "Time a target fused against unfused",
      {"examples/llama_layer.yaml --tokens 512",
       "examples/llama_layer.yaml --tokens 1,16,512,4096 --ablate --html report.html",
       "examples/llama_layer.yaml --decode 16 --depth 4096 --trace trace.json"},
      request->target.with(
          {{"--tokens", "N,...", &request->tokens,
            "Tokens in one pass; several make a sweep; default: 128"},
           {"--decode", "N,...", &request->decode, "Time N tokens, one at a time"},
           batch_option(request->base),
           depth_option(request->base),
           {"--ablate", "", &request->options.ablate, "Also show what each fusion rule adds"},
           {"--html", "F", &request->html, "Write the report as one page"},
           {"--trace", "F", &request->trace, "Write a Chrome trace of one pass"},
           {"--memory", "MIB", &request->mebibytes, "For workspaces; default: 3/4 of what is free"},
           {"--seconds", "S", &request->options.seconds,
            "Time to spend on each size; default: 3 to 30"}}),
      [request] { run_profile(*request); }};
}

Command bench_command() {
  const auto request = std::make_shared<BenchRequest>();
  BenchOptions& options = request->options;
  return {
      "bench",
      "Measure steady-state speed",
      {"examples/llama_layer.yaml --tokens 512",
       "examples/llama_layer.yaml --decode 64 --depth 1024"},
      request->target.with({{"--tokens", "N", &options.workload.tokens, "Tokens in one pass"},
                            {"--decode", "N", &options.decode, "Also time N tokens, one at a time"},
                            batch_option(options.workload),
                            depth_option(options.workload),
                            {"--seconds", "S", &options.seconds, "Time to spend on each figure"}}),
      [request] { run_bench(*request); }};
}

}  // namespace fuselet::cli
