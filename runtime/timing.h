#pragma once

#include <chrono>
#include <functional>
#include <span>
#include <vector>

namespace fuselet::runtime {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

/// A median, with the interval that holds the true one 99 times in 100. It assumes nothing of the
/// samples' distribution, and with fewer than eight it is just their range.
struct Estimate {
  double median = 0;
  double low = 0;
  double high = 0;

  static Estimate of(std::vector<double> samples);
};

/// Does some work once, and returns how many seconds the part that counts took.
using Contestant = std::function<double()>;

/// The contestants take turns, in an order that alternates, for 20 warm-up and 100 timed rounds or
/// as many as fit the budget, but at least 1 and 3. Returns each one's seconds, round by round.
std::vector<std::vector<double>> take_turns(std::span<const Contestant> contestants,
                                            double budget_seconds);

}  // namespace fuselet::runtime
