// Largest first, each into the tightest gap among the leases that it lives beside.
#include "runtime/planner.h"

#include <algorithm>
#include <map>
#include <vector>

#include "fuselet/ops/memory.h"
#include "ops/support.h"

namespace fuselet::runtime {
namespace {

size_t end_of(const Lease& lease) { return lease.offset + round_up(lease.bytes, ops::kAlignment); }

size_t tightest_gap(std::vector<const Lease*>& neighbours, size_t bytes) {
  std::ranges::sort(neighbours, {}, &Lease::offset);
  size_t best = 0;
  size_t best_size = SIZE_MAX;
  size_t free = 0;
  for (const Lease* neighbour : neighbours) {
    if (neighbour->offset >= free + bytes && neighbour->offset - free < best_size) {
      best = free;
      best_size = neighbour->offset - free;
    }
    free = std::max(free, end_of(*neighbour));
  }
  return best_size != SIZE_MAX ? best : free;
}

/// Packs less tightly, but its time does not depend on how many leases live together.
size_t reuse_equal_sizes(std::vector<Lease*>& leases) {
  std::ranges::stable_sort(leases, {}, &Lease::first);
  // For each size, its offsets by the last node that uses them.
  std::map<size_t, std::multimap<size_t, size_t>> places;
  size_t size = 0;
  for (Lease* lease : leases) {
    auto& equal = places[lease->bytes];
    const bool reuse = !equal.empty() && equal.begin()->first < lease->first;
    lease->offset = reuse ? equal.extract(equal.begin()).mapped() : size;
    equal.emplace(lease->last, lease->offset);
    size = checked_size(std::max(size, end_of(*lease)));
  }
  return size;
}

}  // namespace

size_t plan_arena(std::span<Lease> leases) {
  std::vector<Lease*> order;
  size_t nodes = 0;
  for (Lease& lease : leases) {
    if (lease.bytes > 0) order.push_back(&lease);
    nodes = std::max(nodes, lease.last + 1);
  }
  std::ranges::stable_sort(order, std::greater(), &Lease::bytes);

  // Placed leases are filed under each stretch of nodes that they touch, which keeps the search
  // for neighbours local in a long graph.
  constexpr size_t kStretch = 64;
  std::vector<std::vector<const Lease*>> placed(nodes / kStretch + 1);
  std::vector<const Lease*> neighbours;
  // Only a graph with hundreds of values live at once runs out of these.
  size_t comparisons_left = 512 * order.size();
  size_t size = 0;
  for (Lease* lease : order) {
    neighbours.clear();
    for (size_t stretch = lease->first / kStretch; stretch <= lease->last / kStretch; ++stretch) {
      if (placed[stretch].size() > comparisons_left) return reuse_equal_sizes(order);
      comparisons_left -= placed[stretch].size();
      for (const Lease* other : placed[stretch]) {
        const size_t meeting = std::max(lease->first, other->first);
        if (meeting <= std::min(lease->last, other->last) && meeting / kStretch == stretch) {
          neighbours.push_back(other);
        }
      }
      placed[stretch].push_back(lease);
    }
    lease->offset = tightest_gap(neighbours, lease->bytes);
    size = checked_size(std::max(size, end_of(*lease)));
  }
  return size;
}

}  // namespace fuselet::runtime
