#pragma once

#include <cfenv>
#include <new>

#include "ops/support.h"

namespace fuselet {

/// Rounds to nearest and masks traps while it lives, whatever the host has chosen.
class DefaultFloatMode {
 public:
  DefaultFloatMode() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;
  ~DefaultFloatMode() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_{};
};

/// Around a public function: the host's floating-point mode does not reach it, and whatever the
/// standard library throws leaves as an Error.
template <class Body>
decltype(auto) boundary(const Body& body) {
  const DefaultFloatMode mode;
  try {
    return body();
  } catch (const Error&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw Error("out of memory");
  } catch (const std::exception& error) {
    throw Error(error.what());
  }
}

}  // namespace fuselet
