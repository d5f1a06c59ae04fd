#include "profile/pass.h"

#include "ops/support.h"
#include "runtime/timing.h"

namespace fuselet::profiler {

Pass::Pass(const Model& model, const Workload& workload)
    : workload_(workload),
      session_(model),
      inputs_(model.random_inputs(workload.tokens, workload.batch)) {
  require(workload.tokens > 0 && workload.batch > 0, "there must be at least one token to time");
  outputs_ = session_.allocate_outputs(inputs_, options_);
}

void Pass::return_to_depth() {
  bool held = session_.position() >= workload_.depth;
  for (size_t i = 0; i < workload_.batch; ++i) {
    held = held && session_.rewind(workload_.depth, i) == workload_.depth;
  }
  if (held) return;
  session_.reset();
  session_.step(session_.model().random_inputs(workload_.depth, workload_.batch, 1), {},
                {.last_only = true});
}

double Pass::run(runtime::Observer* observer) {
  if (workload_.depth > 0) return run_steps(1, observer);
  options_.observer = observer;
  const runtime::Stopwatch clock;
  session_.run(inputs_, outputs_, options_);
  return clock.seconds();
}

double Pass::run_steps(size_t steps, runtime::Observer* observer) {
  return_to_depth();
  options_.observer = observer;
  const runtime::Stopwatch clock;
  for (size_t step = 0; step < steps; ++step) session_.step(inputs_, outputs_, options_);
  return clock.seconds();
}

std::string describe(const Workload& workload) {
  return fmt::format("{} token{}{}{}", workload.tokens, workload.tokens == 1 ? "" : "s",
                     workload.batch > 1 ? fmt::format(" x {} sequences", workload.batch) : "",
                     workload.depth > 0 ? fmt::format(" after {}", workload.depth) : "");
}

}  // namespace fuselet::profiler
