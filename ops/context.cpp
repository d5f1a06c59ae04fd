#include "fuselet/ops/context.h"

#include <algorithm>

#include "ops/cpu.h"
#include "ops/kernels/table.h"
#include "ops/support.h"
#include "ops/team.h"

namespace fuselet::ops {

constexpr size_t kMaxThreads = 1024;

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

void Context::run(size_t tasks, size_t workers, const void* closure, Call call,
                  std::span<const std::byte> upcoming) const {
  workers = std::max<size_t>(1, std::min({workers, tasks, threads_}));
  require(tasks <= INT32_MAX, "{} tasks are too many for one loop", tasks);
  team_->run({.tasks = uint32_t(tasks),
              .workers = uint32_t(workers),
              .closure = closure,
              .call = call,
              .observer = observer_,
              .cancelled = cancelled_,
              .upcoming = upcoming.data(),
              .upcoming_share = upcoming.size() / workers});
  require(cancelled_ == nullptr || !*cancelled_, "cancelled");
}

}  // namespace fuselet::ops
