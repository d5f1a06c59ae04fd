#pragma once

#include <stdexcept>

namespace fuselet {

/// Every failure that fuselet reports. The message names the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace fuselet
