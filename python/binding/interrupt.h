#pragma once

#include <atomic>
#include <csignal>

#include "fuselet/error.h"
#include "python/binding/binding.h"

namespace fuselet::python {

using Flag = std::atomic<bool>;

/// While it lives, Ctrl-C also sets a flag, wherever Python would raise KeyboardInterrupt: on the
/// main thread, under the default handler. Another handler may want the call to go on.
class InterruptWatch {
 public:
  /// A signal that another thread takes may still set `flag` a moment after the watch has ended.
  explicit InterruptWatch(Flag& flag);
  InterruptWatch(const InterruptWatch&) = delete;
  InterruptWatch& operator=(const InterruptWatch&) = delete;
  ~InterruptWatch();

 private:
  bool armed_;
  struct sigaction previous_{};
};

/// The calling thread's own.
Flag& thread_flag();

inline void raise_pending_signals() {
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

/// Runs `body(&flag)` without the GIL. It hands the flag on as the `cancel` of its C++ call.
template <class Body>
auto interruptibly(const Body& body, Flag& flag = thread_flag()) {
  try {
    const InterruptWatch watch(flag);
    raise_pending_signals();
    const GilRelease release;
    return body(&flag);
  } catch (const Error&) {
    raise_pending_signals();
    throw;
  }
}

}  // namespace fuselet::python
