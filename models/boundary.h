#pragma once

#include <new>

#include "ops/support.h"

namespace fuselet {

/// Around a public function: whatever the standard library throws leaves as an Error.
template <class Body>
decltype(auto) boundary(const Body& body) {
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
