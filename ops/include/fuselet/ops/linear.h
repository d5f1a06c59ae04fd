#pragma once

#include <functional>
#include <optional>
#include <variant>

#include "fuselet/ops/memory.h"
#include "fuselet/ops/quantized.h"
#include "fuselet/ops/rope.h"
#include "fuselet/ops/rowwise.h"

namespace fuselet::ops {

struct PanelBalance;

struct PackOptions {
  /// The source is [in, out] rather than [out, in].
  bool transposed = false;
  /// Rounds float weights to Format::q4, q6 or q8. Products with quantised weights round their
  /// input to int8, with a scale for each 32 features of each row.
  std::optional<Format> quantize;
  /// Optional, for rounding: how large each input tends to be, such as the gains of the norm before
  /// it. The weights of large inputs are then kept more exactly.
  std::span<const float> input_sizes;
  /// Prepares float weights for products that trade a third of their multiplications for additions.
  bool paired = this_cpu().pairs_products;
  /// Where the memory comes from; null allocates it alone.
  Pool* pool = nullptr;
  /// Told of each large part of the source that is no longer needed, so that it can be released.
  std::function<void(const ConstMatrix& part)> on_packed;
};

/// A weight in the order that products read it. Immutable; copies share the memory.
class PackedWeight {
 public:
  /// `weight` is f32, f16 or bf16, and is not needed afterwards.
  PackedWeight(const Context& context, ConstMatrix weight, const PackOptions& options = {});
  /// Keeps the format, and the exact values.
  PackedWeight(const Context& context, const QuantizedMatrix& weight,
               const PackOptions& options = {});

  size_t outputs() const { return outputs_; }
  size_t inputs() const { return inputs_; }
  Format format() const { return format_; }
  size_t bytes() const { return panels_.size(); }
  /// What it may take from a pool.
  static size_t most_bytes(Format format, size_t outputs, size_t inputs);

  /// A panel holds 16 outputs.
  size_t panel_bytes() const { return panel_bytes_; }
  const std::byte* panel(size_t index) const { return panels_.data() + index * panel_bytes_; }
  /// Null unless some of its panels are paired.
  const PanelBalance* balance(size_t panel) const;

 private:
  /// Allocates the panels, and calls `pack(first output, count, panel, worker)` for each. Unless it
  /// is transposed, the rows of `source` are the outputs.
  void fill(const Context& context, const ConstMatrix& source, const PackOptions& options,
            const std::function<void(size_t, size_t, std::byte*, size_t)>& pack);

  size_t outputs_;
  size_t inputs_;
  Format format_;
  size_t panel_bytes_ = 0;
  Buffer panels_;
  Buffer balances_;
};

/// Writes row `ids[i]` of the [out, in] weight to row i of `y`: an embedding look-up.
void gather(const Context& context, const PackedWeight& table, std::span<const int32_t> ids,
            Matrix y);

struct Bias {
  std::span<const float> values;
};
/// Adds or multiplies by a matrix of the output's shape, such as a residual.
struct Combine {
  Binary binary = Binary::add;
  ConstMatrix operand;
};
/// Multiplies by the result of the segment's gate.
struct Gate {};

/// One step of an epilogue, applied to a tile of the product while it is in cache. A Norm here
/// must have a `group`.
using Step = std::variant<Bias, Unary, Combine, Gate, Rope, Norm>;

struct Projection {
  const PackedWeight* weight = nullptr;
  std::span<const Step> epilogue;
};

/// One result of a linear: epilogue(x · weightᵀ).
struct Segment {
  Projection projection;
  Matrix y;
  /// A second projection of the same shape for the Gate step, or none.
  Projection gate;
};

/// Several projections of one f32 input, which is normalised while it is packed.
struct Linear {
  std::optional<Norm> norm;
  std::span<const Segment> segments;
  /// If it has data, the normalised input is written here too.
  Matrix normalized;
  /// Optional: what the next linear reads first. Threads prefetch it while they wait.
  const PackedWeight* upcoming = nullptr;
};

/// Enough for up to `rows` rows. Of `linear`, only the weights and the kinds of step are read.
size_t linear_workspace(const Context& context, size_t rows, const Linear& linear);

/// No result may overlap `x`.
void linear(const Context& context, ConstMatrix x, const Linear& linear, Workspace workspace);

}  // namespace fuselet::ops
