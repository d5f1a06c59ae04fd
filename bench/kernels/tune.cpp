// Searches the settings of FUSELET_TUNING on this machine, one after another.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "bench/kernels/case.h"
#include "ops/support.h"

namespace fuselet::kernel_bench {
namespace {

/// A smaller gain is as likely to be noise.
constexpr double kLeastGain = 1.015;
constexpr double kSearchSeconds = 0.25;
constexpr double kConfirmationSeconds = 0.75;

struct Setting {
  std::string name;
  std::vector<size_t> values;
  /// The cases whose speed depends on it.
  std::vector<std::string> cases;
};

std::vector<Setting> settings() {
  const std::vector<std::string> many_tokens{"linear/f32/512x512x512", "linear/bf16/512x576x1536",
                                             "linear/bf16/512x2048x8192"};
  return {
      {"block_rows", {24, 48, 96, 144, 288, 576}, many_tokens},
      {"tile_panels", {2, 4, 8, 16, 32}, many_tokens},
      {"prefetch_bytes",
       {0, 2048, 4096, 8192, 16'384, 32'768},
       {"linear/f32/1x2048x8192", "linear/bf16/1x2048x8192", "linear/q8/1x2048x8192"}},
      {"query_rows",
       {24, 48, 96, 144, 192, 384},
       {"attention/9x512x64", "attention/8x1024x128", "attention/9x512x64+4096"}},
      {"thread_nanoseconds",
       {500, 1000, 2500, 5000, 10'000, 25'000},
       {"rms_norm/f32/16x576", "silu/f32/16x576", "softmax/f32/1x32768", "linear/bf16/1x576x1536",
        "attention/9x1x64+512"}},
  };
}

class Tuner {
 public:
  explicit Tuner(ops::ContextOptions options) : options_(std::move(options)) {}

  /// The geometric mean, over the cases, of how much faster one tuning is than another.
  double gain(const std::string& tuning, const std::string& over,
              const std::vector<std::string>& cases, double seconds) {
    const ops::Context context(with(tuning));
    const ops::Context other(with(over));
    double product = 1;
    for (const std::string& name : cases) {
      product *= speedup(run(name), context, run(name), other, seconds);
    }
    return std::pow(product, 1 / double(cases.size()));
  }

  /// Returns `tuning` with the setting's best value added, if any is clearly better.
  std::string improve(const std::string& tuning, const Setting& setting) {
    std::string best = tuning;
    double best_gain = kLeastGain;
    fmt::print(stderr, "{}:", setting.name);
    for (const size_t value : setting.values) {
      const std::string candidate =
          fmt::format("{}{}{}={}", tuning, tuning.empty() ? "" : ",", setting.name, value);
      const double measured = gain(candidate, tuning, setting.cases, kSearchSeconds);
      fmt::print(stderr, "  {} {:+.1f}%", value, 100 * (measured - 1));
      if (measured > best_gain) std::tie(best, best_gain) = std::pair(candidate, measured);
    }
    fmt::print(stderr, "\n");
    // The best of several noisy readings flatters itself, so it has to win a second time.
    const bool confirmed =
        best != tuning && gain(best, tuning, setting.cases, kConfirmationSeconds) > kLeastGain;
    return confirmed ? best : tuning;
  }

  /// Prints the gain over the defaults on every case that was tried, and returns their mean.
  double review(const std::string& tuning) {
    fmt::print("{} against the defaults, measured afresh:\n", tuning);
    double product = 1;
    for (const auto& [name, unused] : runs_) {
      const double measured = gain(tuning, "", {name}, kConfirmationSeconds);
      fmt::print("  {:<28} {:+6.1f}%\n", name, 100 * (measured - 1));
      product *= measured;
    }
    const double mean = std::pow(product, 1 / double(runs_.size()));
    fmt::print("  {:<28} {:+6.1f}%\n", "geometric mean", 100 * (mean - 1));
    return mean;
  }

 private:
  ops::ContextOptions with(const std::string& tuning) const {
    ops::ContextOptions options = options_;
    options.tuning = ops::Tuning::parse(tuning);
    return options;
  }

  const Run& run(const std::string& name) {
    Run& prepared = runs_[name];
    if (!prepared) {
      const auto found = std::ranges::find(cases_, name, &Case::name);
      require(found != cases_.end(), "there is no case {}", name);
      prepared = found->prepare().ours;
    }
    return prepared;
  }

  ops::ContextOptions options_;
  Cases cases_ = all_cases();
  std::map<std::string, Run> runs_;
};

}  // namespace
}  // namespace fuselet::kernel_bench

int main(int argc, char** argv) try {
  using namespace fuselet::kernel_bench;
  Tuner tuner(parse_options(std::span(argv, argc).subspan(1)));
  std::string tuning;
  for (const Setting& setting : settings()) tuning = tuner.improve(tuning, setting);
  if (!tuning.empty() && tuner.review(tuning) > 1) {
    fmt::print("To apply it: export FUSELET_TUNING={}\n", tuning);
  } else {
    fmt::print("Keep the defaults: no setting was clearly faster.\n");
  }
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "tune: {}\n", error.what());
  return 1;
}
