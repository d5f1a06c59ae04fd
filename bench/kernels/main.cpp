// Runs every case under Google Benchmark, beside what the machine allows.
#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include <optional>

#include "bench/kernels/case.h"
#include "fuselet/profile.h"
#include "runtime/timing.h"

namespace fuselet::kernel_bench {
namespace {

/// Less than this stays in the last-level cache from call to call.
constexpr double kCachedBytes = 16 << 20;
constexpr double kComparisonSeconds = 0.25;

class Runner {
 public:
  explicit Runner(const ops::ContextOptions& options)
      : context_(options), limits_(measure_limits(options.threads, options.isa)) {
    benchmark::AddCustomContext("fuselet", fmt::format("{} on {}, threads: {}", context_.isa(),
                                                       ops::this_cpu().name, context_.threads()));
    benchmark::AddCustomContext(
        "limits",
        fmt::format("{:.0f} GFLOP/s in float32; {:.0f} GB/s from memory, {:.0f} from cache",
                    limits_.float32_gflops, limits_.memory_gb_per_s, limits_.cache_gb_per_s));
  }

  void add(const Case& each, bool rival) {
    const std::string name = rival ? each.name + "/" + each.rival : each.name;
    benchmark::RegisterBenchmark(
        name.c_str(), [this, &each, rival](benchmark::State& state) { time(state, each, rival); })
        ->UseRealTime()
        ->Unit(benchmark::kMicrosecond);
  }

 private:
  void time(benchmark::State& state, const Case& each, bool rival) {
    // The library calls a benchmark several times over, to settle on a count of iterations.
    if (prepared_ != &each) {
      runs_ = each.prepare();
      prepared_ = &each;
      speedup_.reset();
    }
    const Run& run = rival ? runs_.rival : runs_.ours;
    run(context_);
    const runtime::Stopwatch clock;
    for ([[maybe_unused]] auto iteration : state) run(context_);
    const double nanoseconds = clock.seconds() * 1e9 / double(state.iterations());

    const double bandwidth =
        each.bytes < kCachedBytes ? limits_.cache_gb_per_s : limits_.memory_gb_per_s;
    const double peak = each.integer_bits != 0 ? limits_.int8_gops * 8 / each.integer_bits
                        : each.may_pair        ? limits_.paired_gflops
                                               : limits_.float32_gflops;
    const double least_ns = std::max(each.flops / peak, each.bytes / bandwidth);
    state.counters["GB/s"] = each.bytes / nanoseconds;
    if (each.flops > 0) state.counters["GFLOP/s"] = each.flops / nanoseconds;
    state.counters["percent_of_limit"] = 100 * least_ns / nanoseconds;
    if (!rival) return;
    if (!speedup_) speedup_ = speedup(runs_.ours, context_, run, context_, kComparisonSeconds);
    state.counters["fuselet_speedup"] = *speedup_;
  }

  ops::Context context_;
  Limits limits_;
  const Case* prepared_ = nullptr;
  Runs runs_;
  std::optional<double> speedup_;
};

void print_usage() {
  fmt::print("kernels [--threads N] [--isa NAME], and the options of\n");
  benchmark::PrintDefaultHelp();
}

}  // namespace
}  // namespace fuselet::kernel_bench

int main(int argc, char** argv) try {
  using namespace fuselet::kernel_bench;
  // First, so that the same option from the user replaces it.
  std::string least_time = "--benchmark_min_time=0.1";
  std::vector<char*> arguments(argv, argv + argc);
  arguments.insert(arguments.begin() + 1, least_time.data());
  int count = argc + 1;
  benchmark::Initialize(&count, arguments.data(), print_usage);

  Runner runner(parse_options(std::span(arguments).subspan(1, count - 1)));
  const Cases cases = all_cases();
  for (const Case& each : cases) {
    runner.add(each, false);
    if (!each.rival.empty()) runner.add(each, true);
  }
  return benchmark::RunSpecifiedBenchmarks() > 0 ? 0 : 1;
} catch (const std::exception& error) {
  fmt::print(stderr, "kernels: {}\n", error.what());
  return 1;
}
