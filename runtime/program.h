#pragma once

#include <set>

#include "runtime/op.h"

namespace fuselet::runtime {

/// A graph with its kernels, and what follows from its structure. Immutable, and shared.
struct Program {
  /// A fault is laid to the node of `unfused` that the user wrote.
  Program(Graph graph, const Graph& unfused, WeightStore& weights);

  Graph graph;
  std::vector<Kernel> kernels;
  std::shared_ptr<const void> weight_memory;

  /// For each node, the first weight of the next node that has one.
  std::vector<const ops::PackedWeight*> upcoming;

  /// Equal ropes share their angles, which a pass works out once.
  struct SharedAngles {
    RopeAngles angles;
    size_t first_node;
    size_t last_node;
  };
  std::vector<SharedAngles> shared_angles;
  /// For each node, which of them each of its ropes reads.
  std::vector<std::vector<size_t>> angles_of;

  /// For each node, its slot among a sequence's caches.
  std::vector<size_t> cache_slots;
  size_t cache_count = 0;
  /// Why it cannot be run a few tokens at a time, or empty if it can.
  std::string step_refusal;
  /// Its ops' switch lengths. A cache is stale once its sequence has crossed one.
  std::set<size_t> switch_lengths;

  /// For each value, the node that writes it (0 for an input) and the last node that needs it.
  std::vector<size_t> born;
  std::vector<size_t> last_use;
  /// From this node on no row depends on another, so only the wanted rows are computed.
  size_t tail = 0;
  /// The values on the token axis that are made before the tail and needed in or after it.
  std::vector<ValueId> carried;
};

}  // namespace fuselet::runtime
