#pragma once

#include <atomic>
#include <thread>

#include "info.h"

namespace tbb {

/// It orders only what oneTBB promises to: a task's start, and the wait for it. With one thread no
/// task ever begins, so the caller does their work.
class task_group {
 public:
  void run(const auto& body) {
    if constexpr (info::default_concurrency() > 1) {
      running_.fetch_add(1, std::memory_order_relaxed);
      std::thread([this, body] {
        body();
        running_.fetch_sub(1, std::memory_order_release);
      }).detach();
    }
  }
  void wait() const {
    while (running_.load(std::memory_order_acquire) > 0) std::this_thread::yield();
  }

 private:
  std::atomic<int> running_ = 0;
};

}  // namespace tbb
