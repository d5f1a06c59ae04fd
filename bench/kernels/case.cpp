#include "bench/kernels/case.h"

#include <algorithm>
#include <charconv>
#include <random>

#include "ops/support.h"
#include "runtime/timing.h"

namespace fuselet::kernel_bench {

Cases all_cases() {
  Cases cases;
  add_row_cases(cases);
  add_linear_cases(cases);
  add_attention_cases(cases);
  return cases;
}

ops::ContextOptions parse_options(std::span<char* const> arguments) {
  ops::ContextOptions options;
  for (size_t i = 0; i < arguments.size(); i += 2) {
    const std::string_view name = arguments[i];
    require((name == "--threads" || name == "--isa") && i + 1 < arguments.size(),
            "expected --threads N or --isa NAME, not '{}'", name);
    const std::string value = arguments[i + 1];
    if (name == "--isa") {
      options.isa = value;
      continue;
    }
    const char* const end = value.data() + value.size();
    const auto parsed = std::from_chars(value.data(), end, options.threads);
    require(parsed.ec == std::errc() && parsed.ptr == end, "--threads: '{}' is no count", value);
  }
  return options;
}

Values::Values(size_t rows, size_t width, DType dtype, float bound)
    : memory_(rows * width * size_of(dtype)), matrix_(memory_.data(), dtype, rows, width, width) {
  const ops::Context context({.threads = 1});
  std::minstd_rand random(rows + width);
  std::uniform_real_distribution<float> uniform(-bound, bound);
  std::vector<float> values(width);
  for (size_t i = 0; i < rows; ++i) {
    std::ranges::generate(values, [&] { return uniform(random); });
    ops::copy(context, {values.data(), 1, width}, matrix_.take_rows(i, 1));
  }
}

ops::Workspace Scratch::operator()(size_t bytes) {
  if (memory_.size() < bytes) memory_ = ops::Buffer(bytes);
  return memory_;
}

double speedup(const Run& run, const ops::Context& context, const Run& other,
               const ops::Context& other_context, double budget_seconds) {
  const auto timed = [](const Run& call, const ops::Context& on) -> runtime::Contestant {
    return [&call, &on] {
      const runtime::Stopwatch clock;
      call(on);
      return clock.seconds();
    };
  };
  const std::array contestants{timed(run, context), timed(other, other_context)};
  const auto seconds = runtime::take_turns(contestants, budget_seconds);
  std::vector<double> ratios(seconds[0].size());
  std::ranges::transform(seconds[1], seconds[0], ratios.begin(), std::divides());
  return runtime::Estimate::of(ratios).median;
}

}  // namespace fuselet::kernel_bench
