// The boundary between operators, which check and divide work, and kernels, which do it on one
// thread. Kernels are compiled once for each instruction set and trust their arguments.
#pragma once

#include "fuselet/ops/attention.h"
#include "fuselet/ops/linear.h"
#include "ops/kernels/blocks.h"
#include "ops/kernels/pairing.h"

namespace fuselet::ops {

/// Products are summed in runs of this depth, and the runs are added in order. With kPanel this
/// fixes the bits of a result, whatever the tile sizes.
inline constexpr size_t kRun = 256;
/// The distance between packed rows of one run; the padding spreads them over the cache's sets.
inline constexpr size_t kRunStride = kRun + 16;
/// Attention takes keys in blocks that start at multiples of this.
inline constexpr size_t kKeyBlock = kRun;

/// The mean of some values, and the sum of their squared distances from it. RMSNorm's mean is 0.
struct Moments {
  double mean;
  double squares;
};

/// The maximum of some scores, and the sum of exp(score − maximum).
struct Exponentials {
  float max;
  float sum;
};

/// c = a · panels
struct Product {
  /// [run][rows][kRunStride]
  const float* a;
  /// The same rows for quantised panels: [block][rows].
  const ActivationBlock* blocks;
  size_t rows;
  size_t depth;
  const std::byte* panels;
  size_t panel_bytes;
  size_t panel_count;
  /// One for each panel, or null.
  const PanelBalance* balances;
  /// What balance_rows returned, or 0.
  size_t paired_rows;
  float* c;
  size_t c_stride;
  /// The panels that this thread will probably multiply next.
  const std::byte* next_panels;
  size_t prefetch_bytes;
  /// If they have data: what the epilogue will write and read, in c's shape. They are prefetched.
  ConstMatrix result;
  ConstMatrix operand;
};

/// The packed keys and values of one head of one sequence. Key p is in slot p % capacity.
///
/// Narrow ones are int16, two to a word: neighbouring features of a key, or the same feature of
/// neighbouring values. A panel of keys then ends with a line of the keys' scales and one of the
/// values' scales.
struct HeadKeys {
  /// [capacity / kPanel][key_words][kPanel]
  float* keys;
  /// [capacity][value_words]
  float* values;
  /// [capacity], or null
  float* keep;
  size_t capacity;
};

[[gnu::always_inline]] constexpr bool is_narrow(const Heads& heads) {
  return heads.narrow && heads.key_dim <= kRun && heads.value_dim <= kRun;
}
[[gnu::always_inline]] constexpr size_t key_words(const Heads& heads) {
  return is_narrow(heads) ? (heads.key_dim + 1) / 2 + 2 : heads.key_dim;
}
[[gnu::always_inline]] constexpr size_t value_words(const Heads& heads) {
  return (heads.value_dim + kPanel - 1) / kPanel * (is_narrow(heads) ? kPanel / 2 : kPanel);
}

/// Some queries of one sequence against one key head. Its rows are (token, query head) pairs.
struct AttentionTask {
  const Attention* attention;
  /// Rows are tokens; columns are the query heads that read this key head.
  ConstMatrix q;
  Matrix y;
  size_t first_head;
  size_t first_position;
  HeadKeys history;
  size_t key_count;
  /// attention_scratch() floats.
  float* scratch;
};

/// A row of a partial result holds the weighted sum of values, then its Exponentials in base 2.
constexpr size_t partial_stride(size_t value_dim) {
  return (value_dim + 2 * kPanel - 1) / kPanel * kPanel;
}
/// No instruction set's tile has more rows.
inline constexpr size_t kMaxTileRows = 8;
constexpr size_t attention_scratch(size_t rows, const Heads& heads) {
  const size_t runs = (heads.key_dim + kRun - 1) / kRun;
  return (runs * rows + kMaxTileRows) * kRunStride +
         (rows + kMaxTileRows) * partial_stride(heads.value_dim);
}

struct RowKernels {
  /// `known` replaces the moments of the one group that `x` is a part of; `count` is its size.
  void (*normalize)(const ConstMatrix& x, const Norm& norm, const Matrix& y, const Moments* known,
                    size_t count);
  Moments (*moments)(const ConstMatrix& row, bool centred);
  /// Lays f32 rows out as Product::a and Product::blocks, either of which may be null, normalised
  /// if there is a `norm`. Writes them to `copy` too, if that has data.
  void (*pack_rows)(const ConstMatrix& x, const Norm* norm, float* packed, ActivationBlock* blocks,
                    const Matrix& copy);
};

struct SoftmaxKernels {
  void (*softmax)(const ConstMatrix& x, const Matrix& y);
  /// The two halves of softmax, for a part of a row. The first may leave its work in `y`.
  Exponentials (*exponentials)(const ConstMatrix& row, const Matrix& y);
  void (*finish_softmax)(const ConstMatrix& row, float max, float factor, const Matrix& y);
};

struct ElementKernels {
  void (*apply)(const ConstMatrix& x, Unary unary, const Matrix& y);
  void (*combine)(const ConstMatrix& a, Binary binary, const ConstMatrix& b, const Matrix& y);
  void (*rope)(const ConstMatrix& x, const Rope& rope, const Matrix& y);
  void (*copy)(const ConstMatrix& x, const Matrix& y);
  void (*transpose)(const ConstMatrix& x, const Matrix& y);
};

struct ProductKernels {
  void (*multiply)(Format format, const Product& product);
  /// Writes one output's weights as f32.
  void (*unpack)(Format format, const std::byte* panel, size_t lane, size_t depth, float* y);
  /// Runs independent multiply-adds from registers, and returns how many operations that was.
  /// If `paired`, they come with the additions of paired products, and count as those do.
  double (*peak_arithmetic)(size_t rounds, bool paired);
  /// Reads a buffer as fast as this instruction set can.
  float (*peak_read)(const float* data, size_t count);
};

struct PairingKernels {
  /// Null if this instruction set gains nothing by pairing. It still multiplies balanced panels.
  PanelBalance (*balance_panel)(Format format, std::byte* panel, size_t depth);
  /// Moves the rows of a Product::a that may be paired to its front, and returns their number.
  size_t (*balance_rows)(float* packed, size_t rows, size_t width);
  /// After a product of balanced rows: takes the excess out of c, and puts the units and the order
  /// back.
  void (*restore)(const Product& product);
};

/// Products for quantised formats.
struct IntegerKernels {
  void (*multiply)(Format format, const Product& product);
  void (*unpack)(Format format, const std::byte* panel, size_t lane, size_t depth, float* y);
  /// Gives weights, which are [kBlock][kPanel], codes of so many bits and a bf16 scale. Each
  /// input's squared error counts by its `importance`.
  void (*round_weights)(const float* columns, const float* importance, size_t bits,
                        LooseBlock& block);
  double (*peak_arithmetic)(size_t rounds);
};

struct AttentionKernels {
  /// Stores one head's rows of k and v, narrow, from `slot` on. They lie in one panel.
  void (*store_narrow)(const Heads& heads, const ConstMatrix& k, const ConstMatrix& v,
                       const HeadKeys& to, size_t slot);
  void (*attention)(const AttentionTask& task);
  /// The same in two halves, so that threads can share the keys. The first writes the partial
  /// results of some blocks to `partials`, which is [block][row]; the second merges them all.
  void (*attend_blocks)(const AttentionTask& task, size_t first, size_t end, float* partials);
  void (*merge_blocks)(const AttentionTask& task, size_t blocks, const float* partials);
  /// The stages, for one query head. `scores` is [token][key_count].
  void (*scores)(const AttentionTask& task, float* scores);
  void (*mask)(const AttentionTask& task, const float* scores, float* masked);
  void (*attend)(const AttentionTask& task, const float* scores);
};

struct Kernels {
  const char* name;
  /// The rows of a register tile.
  size_t tile_rows;
  const RowKernels& rows;
  const SoftmaxKernels& softmax;
  const ElementKernels& elements;
  const ProductKernels& products;
  const PairingKernels& pairing;
  const IntegerKernels& integers;
  const AttentionKernels& attention;
};

}  // namespace fuselet::ops
