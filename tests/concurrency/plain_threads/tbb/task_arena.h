// The little of oneTBB that ops/ uses, on std::thread, for the `tsan` preset. ThreadSanitizer
// cannot see the synchronisation inside a oneTBB that was built without it, and would report every
// task. This orders only what a task group promises to: a task's start, and the wait for it.
#pragma once

#include <atomic>
#include <thread>

namespace tbb {

namespace info {
inline int default_concurrency() { return 3; }
}  // namespace info

struct task_arena {
  void initialize(int /*threads*/) {}
  void execute(const auto& body) { body(); }
};

class task_group {
 public:
  void run(const auto& body) {
    running_.fetch_add(1, std::memory_order_relaxed);
    std::thread([this, body] {
      body();
      running_.fetch_sub(1, std::memory_order_release);
    }).detach();
  }
  void wait() const {
    while (running_.load(std::memory_order_acquire) > 0) std::this_thread::yield();
  }

 private:
  std::atomic<int> running_ = 0;
};

}  // namespace tbb
