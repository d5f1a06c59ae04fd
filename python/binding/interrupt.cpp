#include "python/binding/interrupt.h"

#include <pthread.h>

namespace fuselet::python {
namespace {

std::atomic<Flag*> watched = nullptr;
unsigned long main_thread = 0;

void on_interrupt(int /*signal*/) {
  *watched = true;
  PyErr_SetInterrupt();  // what Python's own handler does, and safe here
}

bool raises_keyboard_interrupt() {
  static nb::handle get_handler;
  static nb::handle default_handler;
  if (!get_handler) {
    const auto threading = nb::module_::import_("threading");
    main_thread = nb::cast<unsigned long>(threading.attr("main_thread")().attr("ident"));
    pthread_atfork(nullptr, nullptr, [] { main_thread = PyThread_get_thread_ident(); });
    // signal.getsignal wraps this, and spends microseconds on making an enum of the result.
    const auto signals = nb::module_::import_("_signal");
    default_handler = nb::object(signals.attr("default_int_handler")).release();
    get_handler = nb::object(signals.attr("getsignal")).release();
  }
  return PyThread_get_thread_ident() == main_thread && get_handler(SIGINT).is(default_handler);
}

}  // namespace

InterruptWatch::InterruptWatch(Flag& flag) : armed_(raises_keyboard_interrupt()) {
  flag = false;
  if (!armed_) return;
  watched = &flag;
  struct sigaction action{};
  action.sa_handler = on_interrupt;
  sigaction(SIGINT, &action, &previous_);
}

InterruptWatch::~InterruptWatch() {
  if (!armed_) return;
  sigaction(SIGINT, &previous_, nullptr);
  watched = &thread_flag();
}

Flag& thread_flag() {
  thread_local Flag flag = false;
  return flag;
}

}  // namespace fuselet::python
