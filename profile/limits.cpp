#include <algorithm>

#include "fuselet/profile.h"
#include "ops/kernels/table.h"
#include "ops/quotas.h"
#include "runtime/timing.h"

namespace fuselet {
namespace {

/// The best rate, in billions a second, at which all threads get through `work(thread)` units.
template <class Work>
double best_rate(const ops::Context& context, double budget_seconds, const Work& work) {
  std::vector<double> amounts(context.threads());
  double best = 0;
  for (const runtime::Stopwatch budget; best == 0 || budget.seconds() < budget_seconds;) {
    const runtime::Stopwatch clock;
    context.for_each(amounts.size(), amounts.size(),
                     [&](size_t task, size_t /*worker*/) { amounts[task] = work(task); });
    best = std::max(best, amounts[0] * double(amounts.size()) / clock.seconds() / 1e9);
  }
  return best;
}

double read_rate(const ops::Context& context, size_t bytes, size_t repeats) {
  const ops::Buffer buffer(bytes);
  const size_t count = bytes / sizeof(float) / context.threads();
  const auto part = [&](size_t task) {
    return reinterpret_cast<float*>(buffer.data()) + task * count;
  };
  context.for_each(context.threads(), context.threads(),
                   [&](size_t task, size_t /*worker*/) { std::fill_n(part(task), count, 1.0F); });
  return best_rate(context, 0.1, [&](size_t task) {
    for (size_t i = 0; i < repeats; ++i) context.kernels().products.peak_read(part(task), count);
    return double(repeats * count * sizeof(float));
  });
}

}  // namespace

Limits measure_limits(size_t threads, const std::string& isa) {
  const ops::Context context({.threads = threads, .isa = isa});
  const size_t beyond_caches =
      std::min(size_t{512} << 20, ops::available_memory().value_or(SIZE_MAX) / 4);
  return {
      .float32_gflops = best_rate(
          context, 0.1,
          [&](size_t /*task*/) { return context.kernels().products.peak_arithmetic(1'000'000); }),
      .memory_gb_per_s = read_rate(context, beyond_caches, 1),
      .cache_gb_per_s = read_rate(context, size_t{12} << 20, 16)};
}

}  // namespace fuselet
