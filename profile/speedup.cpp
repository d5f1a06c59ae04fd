#include <algorithm>
#include <array>
#include <cmath>

#include "fuselet/profile.h"
#include "ops/support.h"
#include "runtime/timing.h"

namespace fuselet {

Speedup Speedup::of(const std::vector<double>& before, const std::vector<double>& after) {
  const size_t rounds = before.size();
  require(rounds >= 3 && after.size() == rounds, "a speed-up needs three or more pairs of times");
  // The two times of one round met the same noise, so it is their ratio that is sampled.
  std::vector<double> logs(rounds);
  for (size_t i = 0; i < rounds; ++i) logs[i] = std::log(before[i] / after[i]);
  auto [median, low, high] = runtime::Estimate::of(logs);

  // Even the whole range of fewer than eight samples misses the median too often. Student's
  // interval stands in: these are its 99.5% points for 3 to 7 samples.
  static constexpr std::array kStudent{9.925, 5.841, 4.604, 4.032, 3.707};
  if (rounds - 3 < kStudent.size()) {
    double mean = 0;
    double squares = 0;
    for (const double value : logs) mean += value / double(rounds);
    for (const double value : logs) squares += (value - mean) * (value - mean);
    const double reach = kStudent[rounds - 3] * std::sqrt(squares / double(rounds * (rounds - 1)));
    low = std::min(low, mean - reach);
    high = std::max(high, mean + reach);
  }
  return {std::exp(median), std::exp(low), std::exp(high), rounds};
}

bool Speedup::is_within_noise() const {
  // Where a session's memory happens to lie shifts all its rounds alike, by about this much.
  constexpr double kPlacement = 1.01;
  return low <= kPlacement && high >= 1 / kPlacement;
}

std::string Speedup::verdict() const {
  if (is_within_noise()) return "no difference";
  return median > 1 ? fmt::format("{:.2f}x faster", median)
                    : fmt::format("{:.2f}x slower", 1 / median);
}

}  // namespace fuselet
