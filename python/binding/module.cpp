#include <cstring>

#include "fuselet/error.h"
#include "python/binding/binding.h"

namespace fuselet::python {
namespace {

/// A message may quote a file that is not UTF-8.
void translate(const std::exception_ptr& thrown, void* type) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object message = nb::steal(PyUnicode_DecodeUTF8(
        error.what(), Py_ssize_t(std::strlen(error.what())), "backslashreplace"));
    PyErr_SetObject(static_cast<PyObject*>(type), message.ptr());
  }
}

}  // namespace

NB_MODULE(_core, module) {
  nb::set_leak_warnings(false);  // a daemon thread may hold a model at exit
  module.attr("version") = FUSELET_VERSION;
  const nb::exception<Error> error(module, "Error", PyExc_RuntimeError);
  error.attr("__doc__") = "Every failure that fuselet reports. The message names the cause.";
  nb::register_exception_translator(translate, error.ptr());
  bind_model(module);
  bind_session(module);
  bind_text(module);
  bind_ops(module);
}

}  // namespace fuselet::python
