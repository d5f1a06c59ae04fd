#pragma once

#include <cstddef>
#include <span>

namespace fuselet::runtime {

/// Memory that is in use from one node to another, both included.
struct Lease {
  size_t bytes = 0;
  size_t first = 0;
  size_t last = 0;
  size_t offset = 0;
};

/// Sets each offset, a multiple of 64, so that leases that are live together do not overlap.
/// Returns the size of the arena.
size_t plan_arena(std::span<Lease> leases);

}  // namespace fuselet::runtime
