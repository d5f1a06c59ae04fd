#include "runtime/timing.h"

#include <algorithm>
#include <cmath>

namespace fuselet::runtime {

Estimate Estimate::of(std::vector<double> samples) {
  if (samples.empty()) return {};
  std::ranges::sort(samples);
  const size_t count = samples.size();
  // The number of samples below the true median is binomial, with deviation √count / 2.
  const double below = (double(count) - 1 - 2.576 * std::sqrt(double(count))) / 2;
  const auto outside = size_t(std::max(0.0, below));
  return {(samples[(count - 1) / 2] + samples[count / 2]) / 2, samples[outside],
          samples[count - 1 - outside]};
}

std::vector<std::vector<double>> take_turns(std::span<const Contestant> contestants,
                                            double budget_seconds) {
  // Very short work is repeated within a round, so that the rounds span more than an instant.
  constexpr double kLeastTurnSeconds = 1e-3;
  const Stopwatch clock;
  const size_t count = contestants.size();
  double quickest = HUGE_VAL;
  for (int round = 0; round < 20 && (round == 0 || clock.seconds() < budget_seconds / 6); ++round) {
    for (const Contestant& contestant : contestants) quickest = std::min(quickest, contestant());
  }
  std::vector<double> repeats(size_t(std::clamp(kLeastTurnSeconds / quickest, 1.0, 1000.0)));
  std::vector<std::vector<double>> seconds(count);
  for (int round = 0; round < 100 && (round < 3 || clock.seconds() < budget_seconds); ++round) {
    for (size_t turn = 0; turn < count; ++turn) {
      const size_t index = round % 2 == 0 ? turn : count - 1 - turn;
      std::ranges::generate(repeats, std::ref(contestants[index]));
      seconds[index].push_back(Estimate::of(repeats).median);
    }
  }
  return seconds;
}

}  // namespace fuselet::runtime
