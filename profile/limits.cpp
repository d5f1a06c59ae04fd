#include <algorithm>

#include "fuselet/profile.h"
#include "ops/kernels/table.h"
#include "ops/quotas.h"
#include "ops/support.h"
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

/// Of the first `bytes` of `buffer`, which is filled.
double read_rate(const ops::Context& context, const ops::Buffer& buffer, size_t bytes,
                 double budget_seconds) {
  const size_t count =
      bytes / ops::kAlignment / context.threads() * ops::kAlignment / sizeof(float);
  const size_t repeats = ceil_div(size_t{128} << 20, bytes);
  return best_rate(context, budget_seconds, [&](size_t task) {
    const float* part = reinterpret_cast<const float*>(buffer.data()) + task * count;
    for (size_t i = 0; i < repeats; ++i) context.kernels().products.peak_read(part, count);
    return double(repeats * count * sizeof(float));
  });
}

}  // namespace

double Limits::gb_per_s(double bytes) const {
  // The best of this size and all larger ones, since noise only ever lowers a measurement.
  auto size = gb_per_s_by_size.upper_bound(size_t(bytes));
  if (size != gb_per_s_by_size.begin()) --size;
  double best = memory_gb_per_s;
  for (; size != gb_per_s_by_size.end(); ++size) best = std::max(best, size->second);
  return best;
}

Limits measure_limits(size_t threads, const std::string& isa) {
  constexpr size_t kMebibyte = size_t{1} << 20;
  const ops::Context context({.threads = threads, .isa = isa});
  const ops::Buffer buffer(
      std::clamp(ops::available_memory().value_or(SIZE_MAX) / 4, 16 * kMebibyte, 512 * kMebibyte));
  context.for_each(buffer.size() / kMebibyte, context.threads(),
                   [&](size_t task, size_t /*worker*/) {
                     std::fill_n(buffer.data() + task * kMebibyte, kMebibyte, std::byte{0x3F});
                   });
  const auto float_peak = [&](bool paired) {
    return best_rate(context, 0.07, [&](size_t /*task*/) {
      return context.kernels().products.peak_arithmetic(1'000'000, paired);
    });
  };
  const double plain = float_peak(false);
  Limits limits{
      .float32_gflops = plain,
      .paired_gflops = ops::this_cpu().pairs_products ? float_peak(true) : plain,
      .int8_gops = best_rate(
          context, 0.05,
          [&](size_t /*task*/) { return context.kernels().integers.peak_arithmetic(100'000); }),
      .memory_gb_per_s = read_rate(context, buffer, buffer.size() / kMebibyte * kMebibyte, 0.1),
      .cache_gb_per_s = read_rate(context, buffer, 12 * kMebibyte, 0.1)};
  for (size_t bytes = context.threads() * kMebibyte / 8; bytes <= buffer.size() / 2; bytes *= 2) {
    limits.gb_per_s_by_size[bytes] = read_rate(context, buffer, bytes, 0.015);
  }
  return limits;
}

}  // namespace fuselet
