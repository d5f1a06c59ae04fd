// The extension fuselet._core. The package around it gives the calls their public form.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>
#include <unistd.h>

namespace fuselet::python {

namespace nb = nanobind;
using namespace nb::literals;

using NamedObjects = nb::typed<nb::dict, nb::str, nb::any>;

/// Before 3.14, an exiting Python unwinds a daemon thread that asks for the GIL, which aborts the
/// process once it reaches C++. Around such a call of Python's C API, it waits for the end instead.
template <class Call>
auto unless_exiting(const Call& call) {
  try {
    return call();
  } catch (...) {
    while (true) pause();
  }
}

/// For a method that may let go of the GIL. `format` is that of Py_BuildValue.
template <class... Arguments>
nb::object call_method(nb::handle self, const char* name, const char* format = nullptr,
                       Arguments... arguments) {
  PyObject* result =
      unless_exiting([&] { return PyObject_CallMethod(self.ptr(), name, format, arguments...); });
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

class GilRelease {
 public:
  GilRelease() = default;
  GilRelease(const GilRelease&) = delete;
  GilRelease& operator=(const GilRelease&) = delete;
  ~GilRelease() {
    unless_exiting([&] { PyEval_RestoreThread(state_); });
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};
using WithoutGil = nb::call_guard<GilRelease>;

void bind_model(nb::module_& module);
void bind_session(nb::module_& module);
void bind_text(nb::module_& module);
void bind_ops(nb::module_& module);

/// Valid while `text` lives.
inline std::string_view view_of(nb::handle text) {
  if (!nb::isinstance<nb::str>(text)) {
    PyErr_Format(PyExc_TypeError, "a str is needed, not %s", Py_TYPE(text.ptr())->tp_name);
    throw nb::python_error();
  }
  Py_ssize_t size = 0;
  const char* data = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (data == nullptr) throw nb::python_error();
  return {data, size_t(size)};
}

}  // namespace fuselet::python
