#pragma once

#include <exception>

#include "fuselet/ops/context.h"

namespace fuselet::text {

/// Context::for_each on all threads, for a body that may throw. `worker` is below `tasks` too.
template <class Body>
void in_parallel(const ops::Context& context, size_t tasks, const Body& body) {
  std::atomic<bool> failed = false;
  std::exception_ptr failure;
  context.for_each(tasks, context.threads(), [&](size_t task, size_t worker) {
    try {
      if (!failed) body(task, worker);
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  });
  if (failure) std::rethrow_exception(failure);
}

}  // namespace fuselet::text
