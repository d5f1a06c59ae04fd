#pragma once

#include "ops/kernels/table.h"

namespace fuselet::ops {

/// The packed keys, values and keep flags of one sequence, in that order.
struct KeyStore {
  float* data;
  size_t capacity;
};

/// Lays keys and values out as the attention kernels read them, in a cache or in a workspace.
/// A dimension of 0 leaves that part out.
class KeyPacker {
 public:
  KeyPacker(const Heads& heads, bool has_keep);

  /// At most, for each key of capacity.
  static size_t floats_per_key(const Heads& heads);

  /// Makes room in the sequence's cache for its new keys, and keeps those that it can still see.
  KeyStore reserve(const Sequence& sequence, size_t window) const;

  HeadKeys head(const KeyStore& store, size_t index) const;

  /// Stores the rows of `inputs` (k, v and keep) as the keys from `position` on.
  void append(const Kernels& kernels, const AttentionInputs& inputs, size_t first_row, size_t rows,
              size_t position, const KeyStore& store) const;

 private:
  void grow(KvCache& cache, size_t capacity) const;

  Heads heads_;
  size_t key_words_;
  size_t value_words_;
  bool has_keep_;
};

}  // namespace fuselet::ops
