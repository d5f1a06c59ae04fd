// Each block of keys gives a row a partial result: a weighted sum of values, with the maximum and
// the sum of its weights. Partial results are merged in the order of their blocks, so the bits do
// not depend on which thread made them, or on which other rows came along.
#include "ops/kernels/math.h"
#include "ops/kernels/narrow.h"
#include "ops/kernels/tile.h"

namespace fuselet::ops::FUSELET_ISA {
namespace {

using Lines = PlainLines<float>;

struct KeyRange {
  size_t first;
  size_t end;
};

class Head {
 public:
  explicit Head(const AttentionTask& task)
      : task_(task),
        attention_(*task.attention),
        key_dim_(attention_.heads.key_dim),
        value_dim_(attention_.heads.value_dim),
        group_(key_dim_ != 0 ? task.q.width / key_dim_ : 1),
        rows_(task.q.rows * group_),
        stride_(partial_stride(value_dim_)),
        padded_dim_(stride_ - kPanel),
        narrow_(is_narrow(attention_.heads)),
        key_words_(key_words(attention_.heads)),
        scores_(task.scratch),
        partial_(scores_ + kTileRows * kRunStride),
        totals_(partial_ + kTileRows * stride_),
        queries_(totals_ + rows_ * stride_) {}

  void attention(bool skip_zeros) const {
    pack_queries(query_factor());
    clear(totals_, rows_);
    const size_t first_block = visible(0).first / kKeyBlock;
    const size_t end_block = parts_of(visible(rows_ - 1).end, kKeyBlock);
    for (size_t block = first_block; block < end_block; ++block) {
      for_even_parts(rows_, kTileRows, [&](size_t row, size_t rows) {
        for (size_t r = row; block + 1 == end_block && r < row + rows; ++r) {
          prefetch<true>(task_.y, r / group_, 1, r % group_ * value_dim_, value_dim_);
        }
        if (attend_block(block, row, rows, partial_, skip_zeros)) merge(partial_, row, rows);
      });
    }
    finish(skip_zeros);
  }

  void attend_blocks(size_t first, size_t end, float* partials) const {
    pack_queries(query_factor());
    for (size_t block = first; block < end; ++block) {
      for_even_parts(rows_, kTileRows, [&](size_t row, size_t rows) {
        float* partial = partials + ((block - first) * rows_ + row) * stride_;
        if (!attend_block(block, row, rows, partial, false)) clear(partial, rows);
      });
    }
  }

  void merge_blocks(size_t blocks, const float* partials) const {
    clear(totals_, rows_);
    for (size_t block = 0; block < blocks; ++block) {
      merge(partials + block * rows_ * stride_, 0, rows_);
    }
    finish(false);
  }

  void scores(float* y) const {
    pack_queries(1);
    for_key_tiles([&](KeyRange keys, size_t row, size_t rows) {
      multiply_keys(keys, row, rows);
      for (size_t r = 0; r < rows; ++r) {
        copy(scores_ + r * kRunStride, keys.end - keys.first,
             y + (row + r) * task_.key_count + keys.first);
      }
    });
  }

  void mask(const float* x, float* y) const {
    for (size_t row = 0; row < rows_; ++row) {
      copy(x + row * task_.key_count, task_.key_count, y + row * task_.key_count);
      adjust(y + row * task_.key_count, {0, task_.key_count}, row, 1);
    }
  }

  void attend(const float* weights, bool skip_zeros) const {
    clear(totals_, rows_);
    for_key_tiles([&](KeyRange keys, size_t row, size_t rows) {
      for (size_t r = 0; r < rows; ++r) {
        copy(weights + (row + r) * task_.key_count + keys.first, keys.end - keys.first,
             scores_ + r * kRunStride);
      }
      multiply_values(keys, row, rows, totals_ + row * stride_, true, skip_zeros);
    });
    bool clean = true;
    for (size_t row = 0; row < rows_; ++row) clean &= write_row(row, 1);
    if (!clean && !skip_zeros) attend(weights, true);
  }

 private:
  static void copy(const float* from, size_t count, float* to) {
    for_vectors(0, count, [&](size_t i, auto step) FUSELET_LAMBDA {
      step.store(step.load(from + i), to + i);
    });
  }

  size_t position(size_t row) const { return task_.first_position + row / group_; }

  KeyRange visible(size_t row) const {
    const size_t after = position(row) + 1;
    const size_t window = attention_.mask.window;
    return {window != 0 && after > window ? after - window : 0,
            attention_.mask.causal ? smaller(after, task_.key_count) : task_.key_count};
  }

  template <class Body>
  void for_key_tiles(const Body& body) const {
    for (size_t key = 0; key < task_.key_count; key += kKeyBlock) {
      const KeyRange keys{key, smaller(key + kKeyBlock, task_.key_count)};
      for_even_parts(rows_, kTileRows, [&](size_t row, size_t rows) { body(keys, row, rows); });
    }
  }

  /// Scores are wanted in units of log 2, or, under a cap, in units of the cap.
  float query_factor() const {
    return attention_.softcap != 0 ? attention_.scale / attention_.softcap
                                   : attention_.scale * kLog2E;
  }

  void pack_queries(float factor) const {
    prefetch(task_.q, 0, task_.q.rows, 0, task_.q.width);
    for (size_t row = 0; row < rows_; ++row) {
      const float* from = row_of<float>(task_.q, row / group_) + row % group_ * key_dim_;
      for_vectors(0, key_dim_, [&](size_t i, auto step) FUSELET_LAMBDA {
        store(step.load(from + i) * splat(factor),
              queries_ + (i / kRun * rows_ + row) * kRunStride + i % kRun);
      });
    }
    for (size_t row = 0; narrow_ && row < rows_; ++row) {
      float* query = queries_ + row * kRunStride;
      query[kRun] = narrow_row(query, key_dim_, kNarrowLength, query);
    }
  }

  /// The panel that starts at a key.
  const float* key_panel(size_t key) const {
    return task_.history.keys + key % task_.history.capacity * key_words_;
  }

  const float* value_row(size_t key) const {
    return task_.history.values + key % task_.history.capacity * value_words(attention_.heads);
  }

  /// A product prefetches as much as it reads, from `ahead` on; its tiles of rows each take a
  /// share.
  void share_prefetch(Tile& tile, const float* ahead, size_t offset, size_t row,
                      size_t rows) const {
    tile.ahead_step = (tile.line_bytes * rows + rows_ - 1) / rows_;
    tile.ahead = reinterpret_cast<const std::byte*>(ahead) + offset +
                 tile.depth * tile.line_bytes * row / rows_;
  }

  size_t next_block(size_t key) const {
    const size_t next = (key / kKeyBlock + 1) * kKeyBlock;
    return next < task_.key_count ? next : key;
  }

  /// `keys` lie in one block and start at a panel.
  void multiply_keys(KeyRange keys, size_t row, size_t rows) const {
    const float* ahead = value_row(rows == rows_ ? keys.first : next_block(keys.first));
    const auto* start = reinterpret_cast<const std::byte*>(key_panel(keys.first));
    const size_t depth = narrow_ ? key_words_ - 2 : key_words_;
    Tile tile{.panel_bytes = key_words_ * Lines::kBytes,
              .line_bytes = Lines::kBytes,
              .c_stride = kRunStride};
    const size_t panel_count = parts_of(keys.end - keys.first, kPanel);
    for_even_parts(panel_count, kPlainTile.panels(rows), [&](size_t panel, size_t panels) {
      for (size_t k = 0; k < depth; k += kRun) {
        tile.a = queries_ + (k / kRun * rows_ + row) * kRunStride;
        tile.depth = smaller(kRun, depth - k);
        tile.panels = start + panel * tile.panel_bytes + k * Lines::kBytes;
        tile.scales = tile.panels + tile.depth * Lines::kBytes;
        tile.c = scores_ + panel * kPanel;
        tile.accumulate = k > 0;
        share_prefetch(tile, ahead, tile.panels - start, row, rows);
        multiply(tile, rows, panels);
      }
    });
  }

  void multiply_values(KeyRange keys, size_t row, size_t rows, float* y, bool accumulate,
                       bool skip_zeros) const {
    const float* start = value_row(keys.first);
    const float* ahead = key_panel(next_block(keys.first));
    const size_t count = keys.end - keys.first;
    Tile tile{.a = scores_,
              .depth = narrow_ ? parts_of(count, 2) : count,
              .panel_bytes = Lines::kBytes,
              .line_bytes = padded_dim_ * sizeof(float),
              .c_stride = stride_,
              .accumulate = accumulate};
    const size_t most_panels = skip_zeros ? 1 : kPlainTile.panels(rows);
    for_even_parts(padded_dim_ / kPanel, most_panels, [&](size_t panel, size_t panels) {
      tile.panels = reinterpret_cast<const std::byte*>(start + panel * kPanel);
      tile.c = y + panel * kPanel;
      share_prefetch(tile, ahead, panel * Lines::kBytes, row, rows);
      if (!skip_zeros) return multiply(tile, rows, panels);
      for (Tile one = tile; one.a < scores_ + rows * kRunStride; one.a += kRunStride) {
        multiply_tile<1, 1, Lines, Sums::skipping_zeros>(one);
        one.c += stride_;
      }
    });
  }

  void multiply(const Tile& tile, size_t rows, size_t panels) const {
    if (narrow_) return multiply_shape<IntegerLines>(tile, rows, panels);
    multiply_shape<Lines>(tile, rows, panels);
  }

  /// Applies ALiBi and the masks to one row's scores of `keys`.
  HWY_INLINE void adjust(float* scores, KeyRange keys, size_t row, float unit) const {
    const size_t count = keys.end - keys.first;
    const Vec hidden = splat(-kInfinity);
    if (!attention_.slopes.empty()) {
      const Vec slope = splat(attention_.slopes.data()[task_.first_head + row % group_] * unit);
      const auto offset = ptrdiff_t(keys.first) - ptrdiff_t(position(row));
      for_vectors(0, count, [&](size_t i, auto step) FUSELET_LAMBDA {
        const Vec distance = hn::Abs(hn::Iota(kFloats, 0) + splat(float(offset + ptrdiff_t(i))));
        step.store(hn::NegMulAdd(slope, distance, step.load(scores + i)), scores + i);
      });
    }
    if (task_.history.keep != nullptr) {
      const float* keep = task_.history.keep + keys.first % task_.history.capacity;
      for_vectors(0, count, [&](size_t i, auto step) FUSELET_LAMBDA {
        step.store(hn::IfThenElse(step.load(keep + i) == zero(), hidden, step.load(scores + i)),
                   scores + i);
      });
    }
    const KeyRange seen = visible(row);
    const auto hide = [&](size_t i, auto step) FUSELET_LAMBDA { step.store(hidden, scores + i); };
    if (seen.first > keys.first) for_vectors(0, smaller(seen.first - keys.first, count), hide);
    if (seen.end < keys.end) for_vectors(larger(seen.end, keys.first) - keys.first, count, hide);
  }

  /// Writes the partial results of a tile of rows, unless the block is wholly hidden from them.
  bool attend_block(size_t block, size_t row, size_t rows, float* partial, bool skip_zeros) const {
    const KeyRange top = visible(row);
    const KeyRange bottom = visible(row + rows - 1);
    const KeyRange keys{larger(block * kKeyBlock, top.first / kPanel * kPanel),
                        smaller((block + 1) * kKeyBlock, bottom.end)};
    if (keys.first >= keys.end) return false;
    multiply_keys(keys, row, rows);

    const size_t count = parts_of(keys.end - keys.first, kPanel) * kPanel;
    const bool plain = bottom.first <= keys.first && top.end >= keys.first + count &&
                       attention_.slopes.empty() && task_.history.keep == nullptr;
    for (size_t r = 0; r < rows; ++r) {
      float* scores = scores_ + r * kRunStride;
      if (const float cap = attention_.softcap * kLog2E; cap != 0) {
        for (size_t i = 0; i < count; i += kLanes) {
          store(tanh(load(scores + i)) * splat(cap), scores + i);
        }
      }
      if (!plain) adjust(scores, {keys.first, keys.first + count}, row + r, kLog2E);
      // A whole number, so that merging rescales by exact powers of two.
      partial[r * stride_ + padded_dim_] = __builtin_ceilf(row_max(scores, count));
    }
    narrow_ ? weigh<true>(keys.first, count, rows, partial)
            : weigh<false>(keys.first, count, rows, partial);
    multiply_values(keys, row, rows, partial, false, skip_zeros);
    return true;
  }

  /// Turns scores into weights, and notes their sums. Narrow weights take on the values' scales.
  template <bool Narrow>
  HWY_INLINE void weigh(size_t first_key, size_t count, size_t rows, float* partial) const {
    const size_t panel_floats = key_words_ * kPanel;
    const float* const units = Narrow ? key_panel(first_key) + panel_floats - kPanel : nullptr;
    float factors[kTileRows];
    for (size_t r = 0; r < rows; ++r) {
      float* scores = scores_ + r * kRunStride;
      float* exponentials = partial + r * stride_ + padded_dim_;
      const Vec shift = splat(exponentials[0] == -kInfinity ? 0 : exponentials[0]);
      Vec sum = zero();
      Vec squares = zero();
      for (size_t i = 0; i < count; i += kLanes) {
        Vec weight = exp2_negative(load(scores + i) - shift);
        sum = sum + weight;
        if constexpr (Narrow) {
          weight = gated(load(units + i / kPanel * panel_floats + i % kPanel), weight);
          squares = hn::MulAdd(weight, weight, squares);
        }
        store(weight, scores + i);
      }
      exponentials[1] = sum_lanes(sum);
      if constexpr (Narrow) {
        const NarrowScale scale(scores, count, squares, kNarrowLength);
        factors[r] = scale.factor;
        scores[kRun] = scale.unit;
      }
    }
    for (size_t r = 0; Narrow && r < rows; ++r) {
      write_narrow(scores_ + r * kRunStride, count, factors[r], scores_ + r * kRunStride);
    }
  }

  void clear(float* partial, size_t rows) const {
    for (size_t i = 0; i < rows * stride_; i += kLanes) store(zero(), partial + i);
    for (size_t r = 0; r < rows; ++r) partial[r * stride_ + padded_dim_] = -kInfinity;
  }

  /// 2^(max − greater), for whole numbers or −∞.
  static HWY_INLINE Vec rescaling(float max, float greater) {
    const float exponent = max - greater;
    return power_of_two(splat((exponent > -127 ? exponent : -127) + kRounder));
  }

  void merge(const float* partial, size_t row, size_t rows) const {
    for (float* total = totals_ + row * stride_; rows-- > 0; total += stride_, partial += stride_) {
      const float old_max = total[padded_dim_];
      const float new_max = partial[padded_dim_];
      const float max = old_max > new_max ? old_max : new_max;
      const Vec old_share = rescaling(old_max, max);
      const Vec new_share = rescaling(new_max, max);
      for (size_t i = 0; i < padded_dim_; i += kLanes) {
        store(hn::MulAdd(load(total + i), old_share, load(partial + i) * new_share), total + i);
      }
      total[padded_dim_] = max;
      total[padded_dim_ + 1] = total[padded_dim_ + 1] * hn::GetLane(old_share) +
                               partial[padded_dim_ + 1] * hn::GetLane(new_share);
    }
  }

  /// Returns whether the row is free of NaN.
  bool write_row(size_t row, float factor) const {
    const float* total = totals_ + row * stride_;
    float* y = row_of<float>(task_.y, row / group_) + row % group_ * value_dim_;
    auto any_nan = hn::IsNaN(zero());
    for_vectors(0, value_dim_, [&](size_t i, auto step) FUSELET_LAMBDA {
      const Vec v = step.load(total + i) * splat(factor);
      any_nan = hn::Or(any_nan, hn::IsNaN(v));
      step.store(v, y + i);
    });
    return hn::AllFalse(kFloats, any_nan);
  }

  void finish(bool skipped_zeros) const {
    bool clean = true;
    for (size_t row = 0; row < rows_; ++row) {
      const float sum = totals_[row * stride_ + padded_dim_ + 1];
      clean &= write_row(row, sum == 0 ? 0 : 1 / sum);
    }
    // The NaN may come from a hidden float times its weight of 0.
    if (!clean && !skipped_zeros && !narrow_) attention(true);
  }

  const AttentionTask& task_;
  const Attention& attention_;
  size_t key_dim_;
  size_t value_dim_;
  size_t group_;
  size_t rows_;
  size_t stride_;
  size_t padded_dim_;
  bool narrow_;
  size_t key_words_;
  float* scores_;
  float* partial_;
  float* totals_;
  float* queries_;
};

}  // namespace

constinit const AttentionKernels kAttentionKernels{
    .store_narrow = store_narrow,
    .attention = [](const AttentionTask& task) { Head(task).attention(false); },
    .attend_blocks = [](const AttentionTask& task, size_t first, size_t end,
                        float* partials) { Head(task).attend_blocks(first, end, partials); },
    .merge_blocks = [](const AttentionTask& task, size_t blocks,
                       const float* partials) { Head(task).merge_blocks(blocks, partials); },
    .scores = [](const AttentionTask& task, float* scores) { Head(task).scores(scores); },
    .mask = [](const AttentionTask& task, const float* scores,
               float* masked) { Head(task).mask(scores, masked); },
    .attend = [](const AttentionTask& task,
                 const float* scores) { Head(task).attend(scores, false); },
};

}  // namespace fuselet::ops::FUSELET_ISA
