#include "runtime/batch.h"

#include <bit>

#include "ops/support.h"

namespace fuselet::runtime {

void Batch::reset(size_t axes) {
  axes_ = axes;
  sequences_.clear();
  lengths_.clear();
}

void Batch::add(const Sequence& sequence) {
  sequences_.push_back(sequence);
  lengths_.resize(lengths_.size() + axes_);
  set_length(kPooled, size() - 1, 1);
}

size_t Batch::rows(Axis axis) const {
  size_t rows = 0;
  for (size_t i = 0; i < size(); ++i) rows += length(axis, i);
  return rows;
}

size_t Batch::wanted_rows() const {
  size_t rows = 0;
  for (const Sequence& sequence : sequences_) rows += sequence.wanted;
  return rows;
}

size_t Batch::elements(const Shape& shape) const {
  if (!shape.is_scores()) return rows(shape.axis) * shape.width;
  size_t count = 0;
  for (size_t i = 0; i < size(); ++i) {
    const ops::Sequence sequence = for_attention(i, shape.axis, shape.key_axis);
    count += ops::score_count(shape.width, {&sequence, 1});
  }
  return count;
}

ops::Sequence Batch::for_attention(size_t index, Axis axis, Axis key_axis, size_t slot) const {
  // Keys on any other axis come whole with each step.
  ops::KvCache* caches = key_axis == kTokens ? sequences_[index].caches : nullptr;
  return {.queries = length(axis, index),
          .keys = length(key_axis, index),
          .position = position(axis, index),
          .cache = caches != nullptr ? caches + slot : nullptr};
}

bool Extent::cover(const Batch& batch, size_t chunk_rows) {
  bool grown = false;
  const auto raise = [&]<class T>(T& bound, T value) {
    grown |= value > bound;
    bound = std::max(bound, value);
  };
  rows.resize(batch.axes());
  longest.resize(batch.axes());
  size_t most_rows = chunk_rows;
  for (size_t i = 0; i < batch.size(); ++i) {
    if (batch[i].caches == nullptr) most_rows = std::max(most_rows, batch.length(kTokens, i));
  }
  raise(sequences, std::min(batch.size(), most_rows));
  if (batch.wanted_rows() < batch.rows(kTokens))
    raise(picked_rows, std::min(batch.wanted_rows(), most_rows));
  for (Axis axis = 0; axis < batch.axes(); ++axis) {
    raise(rows[axis], std::min(batch.rows(axis), axis <= kPooled ? most_rows : SIZE_MAX));
    for (size_t i = 0; i < batch.size(); ++i) {
      const size_t keys = batch.position(axis, i) + batch.length(axis, i);
      // A cached sequence will grow, and should not be planned for again at each token.
      const bool cached = axis == kTokens && batch[i].caches != nullptr;
      raise(longest[axis], cached ? std::bit_ceil(std::max<size_t>(keys, 256)) : keys);
      raise(uncached, batch[i].caches == nullptr);
    }
  }
  return grown;
}

size_t Extent::elements(const Shape& shape) const {
  return checked_product(checked_product(rows[shape.axis], shape.width),
                         shape.is_scores() ? longest[shape.key_axis] : 1);
}

ops::AttentionExtent Extent::for_attention(Axis axis, Axis key_axis) const {
  return {.sequences = sequences,
          .queries = rows[axis],
          .uncached_keys = uncached || key_axis != kTokens ? rows[key_axis] : 0,
          .longest = longest[key_axis]};
}

}  // namespace fuselet::runtime
