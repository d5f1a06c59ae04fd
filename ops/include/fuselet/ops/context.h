#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace fuselet::ops {

struct Kernels;

/// What was found out about this machine.
struct Cpu {
  std::string name;
  /// The instruction sets that it can run, best first; the last is "portable".
  std::vector<std::string> isas;
  size_t l2_bytes = 0;
  /// The default of PackOptions::paired. FUSELET_PLAIN_SUMS=1 turns it off.
  bool pairs_products = false;
  /// The default thread count, and what set it.
  size_t threads = 1;
  std::string threads_reason;
};
const Cpu& this_cpu();

/// Sizes that change the speed of operators and never the bits of their results.
struct Tuning {
  /// Rows that a linear packs and multiplies at a time; 0 derives it from the L2 cache.
  size_t block_rows = 0;
  /// Output columns of a linear's tile, in panels of 16.
  size_t tile_panels = 4;
  /// How far ahead of a product of few rows its weights are prefetched.
  size_t prefetch_bytes = 8192;
  /// Query rows that share one pass over the keys.
  size_t query_rows = 96;
  /// The least work that is worth another thread.
  size_t thread_nanoseconds = 2500;

  /// Reads "block_rows=96,tile_panels=8"; other sizes keep their defaults.
  static Tuning parse(std::string_view text);
  /// The defaults, changed by the environment variable FUSELET_TUNING.
  static Tuning from_environment();
};

struct ContextOptions {
  /// 0 takes this_cpu().threads.
  size_t threads = 0;
  /// One of this_cpu().isas; empty takes the best.
  std::string isa;
  Tuning tuning = Tuning::from_environment();
};

/// Is told, on the worker's own thread, when a worker starts and ends its part of a parallel loop.
class WorkObserver {
 public:
  virtual ~WorkObserver() = default;
  virtual void work_starts(size_t /*worker*/) {}
  virtual void work_ends(size_t /*worker*/) {}
};

/// The threads and the instruction set that operators run on. Serves one caller at a time.
class Context {
 public:
  explicit Context(const ContextOptions& options = {});
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  size_t threads() const { return threads_; }
  std::string_view isa() const;
  const Tuning& tuning() const { return tuning_; }
  const Kernels& kernels() const { return *kernels_; }

  /// While `*flag` is true, operators stop early and throw. Null ends the watch.
  void watch(const std::atomic<bool>* flag) { cancelled_ = flag; }
  /// Null for none.
  void observe(WorkObserver* observer) { observer_ = observer; }

  /// How many threads are worth waking for work that would take one of them this long.
  size_t workers_for(double nanoseconds) const;

  /// Calls `body(task, worker)` for each task, with denormals flushed to zero. No two calls with
  /// the same `worker`, which is below `workers`, overlap. `body` must not throw.
  ///
  /// If the next loop will read `upcoming`, a worker that has to wait prefetches its share of that.
  template <class Body>
  void for_each(size_t tasks, size_t workers, const Body& body,
                std::span<const std::byte> upcoming = {}) const {
    const Call call = [](const void* closure, size_t task, size_t worker) {
      (*static_cast<const Body*>(closure))(task, worker);
    };
    run(tasks, workers, &body, call, upcoming);
  }

 private:
  using Call = void (*)(const void* closure, size_t task, size_t worker);
  class Team;

  void run(size_t tasks, size_t workers, const void* closure, Call call,
           std::span<const std::byte> upcoming) const;

  size_t threads_;
  Tuning tuning_;
  const Kernels* kernels_;
  const std::atomic<bool>* cancelled_ = nullptr;
  WorkObserver* observer_ = nullptr;
  std::unique_ptr<Team> team_;
};

}  // namespace fuselet::ops
