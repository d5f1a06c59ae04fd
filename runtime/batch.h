#pragma once

#include <span>
#include <vector>

#include "fuselet/ops/attention.h"
#include "runtime/graph.h"

namespace fuselet::runtime {

inline constexpr size_t kMostSequences = size_t{1} << 20;

/// The sequences of one pass. Their rows follow one another in every value, without padding.
class Batch {
 public:
  struct Sequence {
    /// Of its first token.
    size_t position = 0;
    /// How long it will be when the whole call, of which this pass may be a chunk, is over.
    size_t final_length = 0;
    /// How many of its last tokens the outputs hold.
    size_t wanted = 0;
    /// One for each of the program's cache slots, or null in a pass that remembers nothing.
    ops::KvCache* caches = nullptr;
  };

  /// Empties it and keeps its memory.
  void reset(size_t axes);
  /// Its length is 1 on kPooled, and 0 on the other axes until set.
  void add(const Sequence& sequence);

  size_t size() const { return sequences_.size(); }
  size_t axes() const { return axes_; }
  const Sequence& operator[](size_t index) const { return sequences_[index]; }
  Sequence& operator[](size_t index) { return sequences_[index]; }
  size_t length(Axis axis, size_t index) const { return lengths_[index * axes_ + axis]; }
  void set_length(Axis axis, size_t index, size_t length) {
    lengths_[index * axes_ + axis] = length;
  }

  size_t position(Axis axis, size_t index) const {
    return axis == kTokens ? sequences_[index].position : 0;
  }
  size_t rows(Axis axis) const;
  size_t wanted_rows() const;
  size_t elements(const Shape& shape) const;

  /// How the sequence looks to attention between two axes, whose node has this cache slot.
  ops::Sequence for_attention(size_t index, Axis axis, Axis key_axis, size_t slot = 0) const;

  /// Calls `body(index, first row, row count)` for each sequence.
  template <class Body>
  void for_each(Axis axis, const Body& body) const {
    for (size_t index = 0, row = 0; index < size(); row += length(axis, index++)) {
      body(index, row, length(axis, index));
    }
  }

 private:
  size_t axes_ = 0;
  std::vector<Sequence> sequences_;
  std::vector<size_t> lengths_;
};

/// Bounds on batches, for which memory is planned.
struct Extent {
  size_t sequences = 0;
  /// For each axis: the rows of all sequences, and the keys of the longest, cached ones included.
  std::vector<size_t> rows;
  std::vector<size_t> longest;
  /// The most wanted rows of a batch that did not want them all.
  size_t picked_rows = 0;
  /// Whether some batch came without caches.
  bool uncached = false;

  /// Widens the bounds to hold the batch, or any chunk of it, and returns whether they changed.
  bool cover(const Batch& batch, size_t chunk_rows = SIZE_MAX);
  size_t elements(const Shape& shape) const;
  ops::AttentionExtent for_attention(Axis axis, Axis key_axis) const;
};

}  // namespace fuselet::runtime
