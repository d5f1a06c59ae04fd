// Attention over ragged batches: the rows of every matrix are those of the sequences, one after
// another, with heads side by side. All data is f32.
#pragma once

#include "fuselet/ops/context.h"
#include "fuselet/ops/matrix.h"
#include "fuselet/ops/memory.h"

namespace fuselet::ops {

/// Query head h reads key head h / (query_heads / kv_heads).
struct Heads {
  size_t query_heads = 1;
  size_t kv_heads = 1;
  size_t key_dim = 0;
  size_t value_dim = 0;
  /// Rounds each head's queries, keys, values and weights to int16, with a float scale for each
  /// token. That halves a cache and speeds the products up, at an error of about 1e-3. Only the
  /// whole `attention` does so, and only for heads of up to 256 features.
  bool narrow = false;
};

struct Mask {
  /// Hides later keys.
  bool causal = false;
  /// Hides keys this many or more positions back; 0 hides none.
  size_t window = 0;
};

/// What one operator remembers of one sequence. It grows with use; under a window it is a ring.
class KvCache {
 public:
  size_t bytes() const { return memory_.size(); }
  /// Whether the keys that a query at `position` sees are all still held.
  bool can_resume_at(size_t position) const;

 private:
  friend class KeyPacker;
  Buffer memory_;
  size_t capacity_ = 0;
  size_t window_ = 0;
  bool has_keep_ = false;
  // It holds the keys of these positions.
  size_t oldest_ = 0;
  size_t end_ = 0;
};

struct Sequence {
  size_t queries = 0;
  /// The rows of k and v that this call brings.
  size_t keys = 0;
  /// The position of the first query.
  size_t position = 0;
  /// If given, it holds the keys before `position`, and the new keys are added to it.
  KvCache* cache = nullptr;

  size_t past_keys() const { return cache != nullptr ? position : 0; }
  size_t all_keys() const { return past_keys() + keys; }
};
using Sequences = std::span<const Sequence>;

/// softmax(mask(softcap(q · kᵀ · scale) − slope · distance)) · v
struct Attention {
  Heads heads;
  float scale = 1;
  /// 0 is no cap.
  float softcap = 0;
  /// ALiBi: empty, or one for each query head.
  std::span<const float> slopes;
  Mask mask;
};

struct AttentionInputs {
  ConstMatrix q;
  ConstMatrix k;
  ConstMatrix v;
  /// Optional, one feature for each row of k: 0 hides that key.
  ConstMatrix keep;
};

/// Bounds on a batch.
struct AttentionExtent {
  size_t sequences = 0;
  /// Of all sequences together.
  size_t queries = 0;
  size_t uncached_keys = 0;
  /// The keys of any one sequence, cached ones included.
  size_t longest = 0;

  static AttentionExtent of(Sequences sequences);
};

/// Enough for attention, or any of its stages below, on any batch within the extent.
size_t attention_workspace(const Context& context, const Heads& heads,
                           const AttentionExtent& extent);

/// Online softmax: the scores are never stored. A query that sees no key gives zeros, and what a
/// hidden key holds, NaN included, changes nothing.
void attention(const Context& context, const AttentionInputs& inputs, const Attention& attention,
               Sequences sequences, Matrix y, Workspace workspace);

// The same in stages. Scores are dense: for each sequence in turn, [query_heads, queries, keys].

size_t score_count(size_t query_heads, Sequences sequences);

void scores(const Context& context, ConstMatrix q, ConstMatrix k, const Heads& heads,
            Sequences sequences, std::span<float> y, Workspace workspace);

/// Applies the slopes and the mask of `attention`, and `keep` if it has data.
void mask_scores(const Context& context, std::span<const float> x, const Attention& attention,
                 ConstMatrix keep, Sequences sequences, std::span<float> y, Workspace workspace);

/// A weight of exactly 0 leaves its value out.
void attend(const Context& context, std::span<const float> weights, ConstMatrix v,
            const Heads& heads, Sequences sequences, Matrix y, Workspace workspace);

/// The slopes of "Train Short, Test Long" (Press et al., 2021).
std::vector<float> alibi_slopes(size_t heads);

}  // namespace fuselet::ops
