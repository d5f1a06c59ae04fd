#pragma once

#include <cstdlib>
#include <latch>
#include <thread>

#include "tests/support/support.h"

namespace fuselet::test {

/// Makes even a tiny model's work worth several threads.
class Concurrency : public ::testing::Test {
 protected:
  static void SetUpTestSuite() { setenv("FUSELET_TUNING", "thread_nanoseconds=500", 1); }
};

/// Calls `body(0)` to `body(count - 1)`, each on a thread of its own, all at once.
inline void on_threads(size_t count, const std::function<void(size_t index)>& body) {
  std::latch ready{ptrdiff_t(count)};
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (size_t index = 0; index < count; ++index) {
    threads.emplace_back([&, index] {
      ready.arrive_and_wait();
      body(index);
    });
  }
}

}  // namespace fuselet::test
