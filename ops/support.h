// Small helpers for all of fuselet but the kernels.
#pragma once

#include <fmt/core.h>

#include <cstddef>

#include "fuselet/error.h"

namespace fuselet {

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

/// The arguments are evaluated either way, so on a hot path they must be cheap.
template <class... Args>
void require(bool condition, fmt::format_string<Args...> format, Args&&... args) {
  if (!condition) [[unlikely]] {
    fail(format, std::forward<Args>(args)...);
  }
}

constexpr size_t ceil_div(size_t a, size_t b) { return (a + b - 1) / b; }
constexpr size_t round_up(size_t a, size_t b) { return ceil_div(a, b) * b; }

inline size_t checked_product(size_t a, size_t b) {
  size_t product = 0;
  // The margin leaves room for sums and for conversion to bytes.
  require(!__builtin_mul_overflow(a, b, &product) && product < size_t{1} << 56,
          "a size of {} x {} is too large", a, b);
  return product;
}

/// For a sum of sizes that were each checked.
inline size_t checked_size(size_t size) {
  require(size < size_t{1} << 56, "a size of {} is too large", size);
  return size;
}

/// Part `index` of `total` things dealt into `parts` nearly equal runs.
struct Share {
  size_t first;
  size_t count;
  Share(size_t total, size_t parts, size_t index)
      : first(total * index / parts), count(total * (index + 1) / parts - first) {}
};

template <class... Visitors>
struct Overloaded : Visitors... {
  using Visitors::operator()...;
};
template <class... Visitors>
Overloaded(Visitors...) -> Overloaded<Visitors...>;

}  // namespace fuselet
