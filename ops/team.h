#pragma once

#include <tbb/task_arena.h>
#include <tbb/task_group.h>

#include "fuselet/ops/context.h"

namespace fuselet::ops {

/// The caller and some oneTBB tasks that help it. A helper lingers for a moment after each job,
/// since a model's next job comes sooner than the scheduler could hand it over. The caller never
/// waits for a helper that has not begun: it does that work itself.
class Context::Team {
 public:
  struct Job {
    uint32_t tasks;
    uint32_t workers;
    const void* closure;
    Call call;
    WorkObserver* observer;
    const std::atomic<bool>* cancelled;
    const std::byte* upcoming;
    size_t upcoming_share;
  };

  explicit Team(size_t threads);
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team();

  /// Each worker starts on its own run of tasks, so the same data meets the same cache from call to
  /// call, and then helps the others.
  void run(const Job& job);

 private:
  enum class State : uint8_t { absent, idle, offered, working };
  /// One cache line, since each line that passes between cores costs as much as a small task.
  struct alignas(128) Seat {
    Job job{};
    /// How many of this worker's own tasks have been taken.
    std::atomic<uint32_t> taken{0};
    std::atomic<State> state{State::absent};
  };
  static_assert(offsetof(Seat, state) < 64);
  struct Scheduler {
    tbb::task_arena arena;
    tbb::task_group helpers;
  };

  void work(const Job& job, size_t worker);
  void help(size_t worker);

  std::vector<Seat> seats_;
  std::unique_ptr<Scheduler> scheduler_;
  std::atomic<bool> closing_{false};
};

}  // namespace fuselet::ops
