#include "ops/team.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "ops/support.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace fuselet::ops {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::microseconds kLinger{100};
/// After so long a helper goes back to the scheduler, which may have other work for its thread.
constexpr std::chrono::milliseconds kLongestStay{20};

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

/// Waits a moment: at first on the core, and then off it, in case another thread needs it.
void relax(size_t round) {
  if (round >= 256) return std::this_thread::yield();
#ifdef __x86_64__
  _mm_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

/// Memory would otherwise stand idle between the products of a decode step. The bytes need not be
/// valid any more, since a prefetch never faults.
class Prefetcher {
 public:
  void aim(const std::byte* upcoming, size_t share, size_t worker) {
    if (upcoming == nullptr) return;
    next_ = upcoming + worker * share;
    left_ = std::min(share, kMostBytes) / kStepBytes;
  }

  /// Returns whether there was anything left to do.
  bool step() {
    if (left_ == 0) return false;
    for (size_t i = 0; i < kStepBytes; i += 64) __builtin_prefetch(next_ + i, 0, 2);
    next_ += kStepBytes;
    --left_;
    return true;
  }

 private:
  static constexpr size_t kMostBytes = size_t{384} << 10;
  static constexpr size_t kStepBytes = 1024;
  const std::byte* next_ = nullptr;
  size_t left_ = 0;
};

/// Linux may wake a thread on its waker's CPU while others idle, above all in a virtual machine,
/// and then takes tens of milliseconds to part the two.
void move_off(int cpu) {
  cpu_set_t allowed;
  if (sched_getcpu() != cpu || sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  cpu_set_t others = allowed;
  CPU_CLR(cpu, &others);
  if (sched_setaffinity(0, sizeof others, &others) == 0)
    sched_setaffinity(0, sizeof allowed, &allowed);
}

// A forked child has oneTBB's locks and bookkeeping, but none of its threads.
std::atomic<bool> forked{false};

}  // namespace

Context::Team::Team(size_t threads) : seats_(threads) {
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] { forked = true; });
}

Context::Team::~Team() {
  closing_ = true;
  if (forked) {
    [[maybe_unused]] const Scheduler* abandoned = scheduler_.release();
  }
  if (scheduler_) scheduler_->arena.execute([&] { scheduler_->helpers.wait(); });
}

void Context::Team::run(const Job& job) {
  for (size_t worker = 0; worker < job.workers; ++worker)
    seats_[worker].taken.store(0, std::memory_order_relaxed);
  const size_t workers = forked ? 1 : job.workers;
  if (workers > 1 && !scheduler_) {
    scheduler_ = std::make_unique<Scheduler>();
    scheduler_->arena.initialize(std::min(int(seats_.size()), tbb::info::default_concurrency()));
  }
  for (size_t worker = 1; worker < workers; ++worker) {
    seats_[worker].job = job;
    if (seats_[worker].state.exchange(State::offered) != State::absent) continue;
    scheduler_->arena.execute([&] {
      scheduler_->helpers.run([this, worker, caller = sched_getcpu()] {
        move_off(caller);
        help(worker);
      });
    });
  }
  work(job, 0);
  Prefetcher prefetcher;
  prefetcher.aim(job.upcoming, job.upcoming_share, 0);
  for (size_t worker = 1; worker < workers; ++worker) {
    std::atomic<State>& state = seats_[worker].state;
    State offered = State::offered;
    if (state == State::offered) state.compare_exchange_strong(offered, State::idle);
    for (size_t round = 0; state == State::working;) {
      if (!prefetcher.step()) relax(round++);
    }
  }
}

void Context::Team::work(const Job& job, size_t worker) {
  const KernelFloatMode mode;
  if (job.observer != nullptr) job.observer->work_starts(worker);
  for (size_t turn = 0; turn < job.workers; ++turn) {
    const size_t owner = (worker + turn) % job.workers;
    const Share share(job.tasks, job.workers, owner);
    std::atomic<uint32_t>& taken = seats_[owner].taken;
    while (taken.load(std::memory_order_relaxed) < share.count) {
      const size_t index = taken.fetch_add(1, std::memory_order_relaxed);
      if (index >= share.count || (job.cancelled != nullptr && *job.cancelled)) break;
      job.call(job.closure, share.first + index, worker);
    }
  }
  if (job.observer != nullptr) job.observer->work_ends(worker);
}

void Context::Team::help(size_t worker) {
  Seat& seat = seats_[worker];
  const Clock::time_point arrival = Clock::now();
  Clock::time_point last_job = arrival;
  Prefetcher prefetcher;
  for (size_t round = 0;; prefetcher.step() ? void() : relax(round++)) {
    State state = seat.state;
    if (state == State::offered && seat.state.compare_exchange_strong(state, State::working)) {
      work(seat.job, worker);
      prefetcher.aim(seat.job.upcoming, seat.job.upcoming_share, worker);
      last_job = Clock::now();
      const bool leaves = last_job > arrival + kLongestStay;
      seat.state.store(leaves ? State::absent : State::idle, std::memory_order_release);
      if (leaves) return;
      round = 0;
    } else if (state == State::idle && (closing_ || Clock::now() > last_job + kLinger) &&
               seat.state.compare_exchange_strong(state, State::absent)) {
      return;
    }
  }
}

}  // namespace fuselet::ops
