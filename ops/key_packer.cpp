#include "ops/key_packer.h"

#include <algorithm>

#include "ops/support.h"

namespace fuselet::ops {
namespace {

size_t first_visible(size_t position, size_t window) {
  return window != 0 && position >= window ? position + 1 - window : 0;
}

KeyStore store_of(const Buffer& memory, size_t capacity) {
  return {reinterpret_cast<float*>(memory.data()), capacity};
}

}  // namespace

bool KvCache::can_resume_at(size_t position) const {
  return position == 0 || (position <= end_ && first_visible(position, window_) >= oldest_);
}

KeyPacker::KeyPacker(const Heads& heads, bool has_keep)
    : heads_(heads),
      key_words_(key_words(heads)),
      value_words_(value_words(heads)),
      has_keep_(has_keep) {}

size_t KeyPacker::floats_per_key(const Heads& heads) {
  return heads.kv_heads * (key_words(heads) + value_words(heads)) + 1;
}

HeadKeys KeyPacker::head(const KeyStore& store, size_t index) const {
  float* values = store.data + heads_.kv_heads * key_words_ * store.capacity;
  return {.keys = store.data + index * key_words_ * store.capacity,
          .values = values + index * value_words_ * store.capacity,
          .keep = has_keep_ ? values + heads_.kv_heads * value_words_ * store.capacity : nullptr,
          .capacity = store.capacity};
}

KeyStore KeyPacker::reserve(const Sequence& sequence, size_t window) const {
  KvCache& cache = *sequence.cache;
  const size_t key_bytes = floats_per_key(heads_) * sizeof(float);
  require(cache.capacity_ == 0 ||
              (cache.bytes() == cache.capacity_ * key_bytes && cache.window_ == window),
          "attention: the cache was filled by an operator with other heads or another window");
  require(cache.can_resume_at(sequence.position),
          "attention: the cache does not hold the keys before position {}", sequence.position);
  if (sequence.position == 0) cache.has_keep_ = has_keep_;
  require(cache.has_keep_ == has_keep_ || sequence.queries + sequence.keys == 0,
          "attention: the cache was filled {} a keep mask, and must go on so",
          cache.has_keep_ ? "with" : "without");
  cache.window_ = window;
  cache.end_ = sequence.position;
  if (sequence.position == 0) cache.oldest_ = 0;

  const size_t end = sequence.all_keys();
  const size_t needed = std::max<size_t>(1, end - first_visible(sequence.position, window));
  if (needed > cache.capacity_) {
    grow(cache, round_up(std::max(needed, 2 * cache.capacity_), kKeyBlock));
  }
  cache.end_ = end;
  cache.oldest_ = std::max(cache.oldest_, end - std::min(end, cache.capacity_));
  return store_of(cache.memory_, cache.capacity_);
}

void KeyPacker::grow(KvCache& cache, size_t capacity) const {
  const Buffer memory(checked_product(capacity, floats_per_key(heads_) * sizeof(float)));
  for (size_t index = 0; index < heads_.kv_heads && cache.end_ > 0; ++index) {
    const HeadKeys from = head(store_of(cache.memory_, cache.capacity_), index);
    const HeadKeys to = head(store_of(memory, capacity), index);
    for (size_t key = cache.oldest_ / kPanel * kPanel; key < cache.end_; key += kPanel) {
      const auto move = [&](float* HeadKeys::* part, size_t width) {
        std::copy_n(from.*part + key % from.capacity * width, kPanel * width,
                    to.*part + key % to.capacity * width);
      };
      move(&HeadKeys::keys, key_words_);
      move(&HeadKeys::values, value_words_);
      if (has_keep_) move(&HeadKeys::keep, 1);
    }
  }
  cache.memory_ = memory;
  cache.capacity_ = capacity;
}

void KeyPacker::append(const Kernels& kernels, const AttentionInputs& inputs, size_t first_row,
                       size_t rows, size_t position, const KeyStore& store) const {
  const size_t key_dim = heads_.key_dim;
  const size_t value_dim = heads_.value_dim;
  for (size_t row = first_row; row < first_row + rows;) {
    const size_t slot = (position + row - first_row) % store.capacity;
    const size_t lane = slot % kPanel;
    const size_t count = std::min(kPanel - lane, first_row + rows - row);
    for (size_t index = 0; index < heads_.kv_heads; ++index) {
      const HeadKeys to = head(store, index);
      const auto part = [&](const ConstMatrix& all, size_t dim) {
        return all.block(row, count, index * dim, dim);
      };
      if (is_narrow(heads_)) {
        kernels.attention.store_narrow(heads_, part(inputs.k, key_dim), part(inputs.v, value_dim),
                                       to, slot);
        continue;
      }
      if (key_dim != 0) {
        kernels.elements.transpose(
            part(inputs.k, key_dim),
            {to.keys + (slot - lane) * key_dim + lane, key_dim, count, kPanel});
      }
      if (value_dim != 0) {
        kernels.elements.copy(part(inputs.v, value_dim),
                              {to.values + slot * value_words_, count, value_dim, value_words_});
      }
    }
    for (size_t i = 0; has_keep_ && i < count; ++i) {
      head(store, 0).keep[slot + i] = *inputs.keep.row(row + i);
    }
    row += count;
  }
}

}  // namespace fuselet::ops
