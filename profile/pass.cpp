#include "profile/pass.h"

#include "runtime/messages.h"
#include "runtime/timing.h"

namespace fuselet::profiler {

Pass::Pass(const Model& model, const Workload& workload, const std::atomic<bool>* cancel)
    : workload_(workload),
      options_{.last_only = model.is_decoder(), .cancel = cancel},
      session_(model),
      inputs_(model.random_inputs(workload.decode ? 1 : workload.tokens, workload.batch)) {
  require(workload.tokens > 0 && workload.batch > 0, "there must be at least one token to time");
  outputs_ = session_.allocate_outputs(inputs_, options_);
  return_to_depth();  // here, where it spends no one's time budget
}

void Pass::return_to_depth() {
  bool held = session_.position() >= workload_.depth;
  for (size_t i = 0; i < workload_.batch; ++i) {
    held = held && session_.rewind(workload_.depth, i) == workload_.depth;
  }
  if (held) return;
  session_.reset();
  session_.step(session_.model().random_inputs(workload_.depth, workload_.batch, 1), {},
                {.last_only = true, .cancel = options_.cancel});
}

double Pass::run(runtime::Observer* observer) {
  options_.observer = observer;
  if (steps(workload_)) return_to_depth();
  const runtime::Stopwatch clock;
  for (size_t call = 0; call < (workload_.decode ? workload_.tokens : 1); ++call) {
    steps(workload_) ? session_.step(inputs_, outputs_, options_)
                     : session_.run(inputs_, outputs_, options_);
  }
  return clock.seconds();
}

std::string describe(const Workload& workload) {
  return fmt::format("{}{}{}{}", counted(workload.tokens, "token"),
                     workload.decode ? " one at a time" : "",
                     workload.batch > 1 ? fmt::format(" x {} sequences", workload.batch) : "",
                     workload.depth > 0 ? fmt::format(" after {}", workload.depth) : "");
}

}  // namespace fuselet::profiler
