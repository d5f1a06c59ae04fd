#include "fuselet/ops/context.h"

#include <pthread.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <algorithm>

#include "ops/cpu.h"
#include "ops/kernels/table.h"
#include "ops/support.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace fuselet::ops {
namespace {

constexpr size_t kMaxThreads = 1024;

/// Rounds to nearest, masks traps and flushes denormals, which are 30 times slower on some CPUs.
class KernelFloatMode {
 public:
#ifdef __x86_64__
  KernelFloatMode() : saved_(_mm_getcsr()) { _mm_setcsr(0x9FC0); }
  ~KernelFloatMode() { _mm_setcsr(saved_); }
#elif defined(__aarch64__)
  KernelFloatMode() {
    asm volatile("mrs %0, fpcr" : "=r"(saved_));
    asm volatile("msr fpcr, %0" : : "r"(uint64_t{1} << 24) : "memory");
  }
  ~KernelFloatMode() { asm volatile("msr fpcr, %0" : : "r"(saved_) : "memory"); }
#endif

 private:
  uint64_t saved_ = 0;
};

// A forked child has oneTBB's locks and bookkeeping, but none of its threads.
std::atomic<bool> forked{false};

}  // namespace

/// Each worker starts on its own run of tasks, so the same data meets the same cache from call to
/// call, and then helps the others.
class Context::Team {
 public:
  explicit Team(size_t threads)
      : arena_(std::min(int(threads), tbb::info::default_concurrency())), cursors_(threads) {
    [[maybe_unused]] static const int registered =
        pthread_atfork(nullptr, nullptr, [] { forked = true; });
  }

  void run(const Job& job, const std::atomic<bool>* cancelled) {
    for (size_t worker = 0; worker < job.workers; ++worker) {
      const Share share(job.tasks, job.workers, worker);
      cursors_[worker].next.store(share.first, std::memory_order_relaxed);
      cursors_[worker].end = share.first + share.count;
    }
    if (job.workers == 1) return work(job, 0, cancelled);
    arena_.execute([&] {
      tbb::parallel_for(
          size_t{0}, job.workers, [&](size_t worker) { work(job, worker, cancelled); },
          tbb::static_partitioner());
    });
  }

 private:
  struct alignas(128) Cursor {
    std::atomic<size_t> next;
    size_t end;
  };

  void work(const Job& job, size_t worker, const std::atomic<bool>* cancelled) {
    const KernelFloatMode mode;
    if (job.observer != nullptr) job.observer->work_starts(worker);
    for (size_t turn = 0; turn < job.workers; ++turn) {
      Cursor& cursor = cursors_[(worker + turn) % job.workers];
      while (cursor.next.load(std::memory_order_relaxed) < cursor.end) {
        const size_t task = cursor.next.fetch_add(1, std::memory_order_relaxed);
        if (task >= cursor.end || (cancelled != nullptr && *cancelled)) break;
        job.call(job.closure, task, worker);
      }
    }
    if (job.observer != nullptr) job.observer->work_ends(worker);
  }

  tbb::task_arena arena_;
  std::vector<Cursor> cursors_;
};

Context::Context(const ContextOptions& options)
    : threads_(options.threads != 0 ? options.threads : std::min(this_cpu().threads, kMaxThreads)),
      tuning_(options.tuning),
      kernels_(&kernels_for(options.isa)) {
  require(threads_ <= kMaxThreads, "{} threads are too many; the limit is {}", threads_,
          kMaxThreads);
  require(tuning_.tile_panels > 0 && tuning_.query_rows > 0,
          "tuning: tile_panels and query_rows must be at least 1");
  team_ = std::make_unique<Team>(threads_);
}

Context::~Context() = default;

std::string_view Context::isa() const { return kernels_->name; }

size_t Context::workers_for(double nanoseconds) const {
  const double worth = nanoseconds / double(tuning_.thread_nanoseconds);
  return worth >= 1 ? size_t(std::min(worth, double(threads_))) : 1;
}

void Context::run(Job job) const {
  job.workers = forked ? 1 : std::max<size_t>(1, std::min({job.workers, job.tasks, threads_}));
  job.observer = observer_;
  team_->run(job, cancelled_);
  require(cancelled_ == nullptr || !*cancelled_, "cancelled");
}

}  // namespace fuselet::ops
