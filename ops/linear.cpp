// A linear runs in three stages: pack a block of rows, normalising them on the way; multiply them
// by a few panels into a tile; run the epilogue on the tile, whose last step writes the result.
#include "fuselet/ops/linear.h"

#include <numeric>

#include "ops/checks.h"
#include "ops/kernels/table.h"
#include "ops/split.h"

namespace fuselet::ops {
namespace {

/// A tile must hold whole panels, and whole heads for the steps that work on heads.
size_t column_unit(const Segment& segment) {
  size_t unit = is_quantized(segment.projection.weight->format()) ? 2 * kPanel : kPanel;
  for (const Projection& projection : {segment.projection, segment.gate}) {
    for (const Step& step : projection.epilogue) {
      if (const auto* rope = std::get_if<Rope>(&step)) unit = std::lcm(unit, rope->head_dim);
      if (const auto* norm = std::get_if<Norm>(&step)) unit = std::lcm(unit, norm->group);
    }
  }
  require(unit > 0, "linear: a rope in an epilogue needs a head_dim, and a norm a group");
  return std::min(unit, round_up(segment.projection.weight->outputs(), kPanel));
}

size_t units_per_tile(const Context& context, size_t unit) {
  return ceil_div(context.tuning().tile_panels * kPanel, unit);
}

/// A tile of fewer rows than this is wider, so that it is still worth a task.
constexpr size_t kFewRows = 16;

/// The forms in which the weights want their input.
struct Packing {
  size_t inputs = 0;
  bool floats = false;
  bool blocks = false;
  bool balanced = false;

  explicit Packing(const Linear& linear) {
    require(!linear.segments.empty(), "linear: there is no segment");
    for (const Segment& segment : linear.segments) {
      require(segment.projection.weight != nullptr, "linear: a segment has no weight");
      inputs = segment.projection.weight->inputs();
      for (const PackedWeight* weight : {segment.projection.weight, segment.gate.weight}) {
        if (weight == nullptr) continue;
        (is_quantized(weight->format()) ? blocks : floats) = true;
        balanced |= weight->balance(0) != nullptr;
      }
    }
  }

  size_t row_floats() const { return floats ? ceil_div(inputs, kRun) * kRunStride : 0; }
  size_t row_blocks() const { return blocks ? ceil_div(inputs, kBlock) : 0; }

  /// Packed rows should stay in L2, but too few of them would make the weights' trip from memory
  /// the bound.
  size_t most_rows(const Context& context) const {
    if (context.tuning().block_rows != 0) return context.tuning().block_rows;
    const size_t row_bytes = row_floats() * sizeof(float) + row_blocks() * sizeof(ActivationBlock);
    const size_t fit = this_cpu().l2_bytes / 2 / row_bytes;
    return round_up(std::clamp<size_t>(fit, floats ? 128 : 48, 256), context.kernels().tile_rows);
  }
};

/// How one segment's columns are dealt into tiles.
struct Columns {
  size_t unit;
  size_t units;
  size_t lane_tiles;
};

struct alignas(kAlignment) Scratch {
  size_t packed_block;
  size_t paired_rows;
  float* packed;
  ActivationBlock* blocks;
  float* tile;
  float* gate;
};

struct Layout {
  Columns* columns;
  Scratch* scratch;
  size_t tile_stride = 0;
  size_t block_rows;
  size_t widening;
  bool balanced;

  Layout(const Context& context, size_t rows, const Linear& linear, Carver& carver)
      : columns(carver.take<Columns>(linear.segments.size())),
        scratch(carver.take<Scratch>(context.threads())) {
    const Packing packing(linear);
    balanced = packing.balanced;
    bool gated = false;
    for (const Segment& segment : linear.segments) {
      const size_t unit = column_unit(segment);
      tile_stride = std::max(tile_stride, unit * units_per_tile(context, unit));
      gated |= segment.gate.weight != nullptr;
    }
    block_rows = packing.most_rows(context);
    rows = std::min(rows, block_rows);
    const size_t tile_floats = std::max(rows, kFewRows) * tile_stride;
    widening = kFewRows / std::clamp<size_t>(rows, 2, kFewRows);
    tile_stride *= widening;
    const auto take = [&]<class T>(T, size_t count) {
      return count == 0 ? nullptr : carver.take<T>(rows * count);
    };
    for (size_t worker = 0; worker < context.threads(); ++worker) {
      const Scratch own{.packed_block = SIZE_MAX,
                        .packed = take(float(), packing.row_floats()),
                        .blocks = take(ActivationBlock(), packing.row_blocks()),
                        .tile = carver.take<float>(tile_floats),
                        .gate = carver.take<float>(gated ? tile_floats : 0)};
      if (scratch != nullptr) scratch[worker] = own;
    }
  }
};

/// The part of a segment's result that one task makes.
struct Region {
  size_t row;
  size_t rows;
  size_t column;
  size_t columns;

  template <class M>
  M of(const M& matrix) const {
    return matrix.block(row, rows, column, columns);
  }
};

void run_step(const Kernels& kernels, const Step& step, const Region& region,
              const ConstMatrix& tile, const ConstMatrix& gate, const Matrix& y) {
  const ElementKernels& elements = kernels.elements;
  const Overloaded run{
      [&](const Bias& bias) {
        elements.combine(tile, Binary::add, {&bias.values[region.column], 1, region.columns}, y);
      },
      [&](const Unary& unary) { elements.apply(tile, unary, y); },
      [&](const Combine& combine) {
        elements.combine(tile, combine.binary, region.of(combine.operand), y);
      },
      [&](const Gate&) { elements.combine(tile, Binary::multiply, gate, y); },
      [&](Rope rope) {
        rope.angles = rope.angles.take_rows(region.row, region.rows);
        elements.rope(tile, rope, y);
      },
      [&](const Norm& norm) { kernels.rows.normalize(tile, norm, y, nullptr, 0); }};
  std::visit(run, step);
}

class Call {
 public:
  Call(const Context& context, const ConstMatrix& x, const Linear& linear, const Layout& layout)
      : context_(context), x_(x), linear_(linear), layout_(layout) {
    size_t weights = 0;
    for (const Segment& segment : linear.segments) {
      weights += segment.y.width * x.width * (segment.gate.weight != nullptr ? 2 : 1);
    }
    // With few rows, reading a weight costs as much as several multiply-adds.
    workers_ = context.workers_for(double(weights * (x.rows + 3)) * kMultiplyAddNanoseconds);
    blocks_ = ceil_div(x.rows, layout.block_rows);
    if (blocks_ > workers_) blocks_ = round_up(blocks_, workers_);
    blocks_ = std::min(blocks_, x.rows);
    lanes_ = blocks_ == 1 ? workers_ : 1;
    for (size_t i = 0; i < linear.segments.size(); ++i) {
      const size_t unit = column_unit(linear.segments[i]);
      const size_t units = ceil_div(linear.segments[i].y.width, unit);
      size_t tiles = ceil_div(units, units_per_tile(context, unit) * layout.widening);
      if (blocks_ < workers_) tiles = std::min(units, round_up(tiles, workers_));
      layout.columns[i] = {unit, units, tiles};
      tiles_ += tiles;
      lanes_ = std::gcd(lanes_, tiles);
    }
    for (size_t i = 0; i < linear.segments.size(); ++i) layout.columns[i].lane_tiles /= lanes_;
  }

  void run() const {
    const auto run_task = [&](size_t task, size_t worker) {
      run_tile(task / tiles_, task % tiles_, layout_.scratch[worker]);
    };
    const PackedWeight* upcoming = blocks_ == 1 ? linear_.upcoming : nullptr;
    context_.for_each(blocks_ * tiles_, workers_, run_task,
                      upcoming != nullptr ? std::span(upcoming->panel(0), upcoming->bytes())
                                          : std::span<const std::byte>());
  }

 private:
  struct Place {
    const Segment* segment;
    size_t column;
    size_t columns;

    const std::byte* panels(const Projection& projection) const {
      return projection.weight->panel(column / kPanel);
    }
    const std::byte* first_panels() const {
      return panels(segment->gate.weight != nullptr ? segment->gate : segment->projection);
    }
  };

  Place place_of(size_t tile) const {
    const size_t lane = tile / (tiles_ / lanes_);
    size_t index = tile % (tiles_ / lanes_);
    size_t i = 0;
    while (index >= layout_.columns[i].lane_tiles) index -= layout_.columns[i++].lane_tiles;
    const Columns& columns = layout_.columns[i];
    const Share units(columns.units, columns.lane_tiles * lanes_,
                      lane * columns.lane_tiles + index);
    const Segment& segment = linear_.segments[i];
    const size_t column = units.first * columns.unit;
    return {&segment, column, std::min(units.count * columns.unit, segment.y.width - column)};
  }

  void run_tile(size_t block, size_t tile, Scratch& scratch) const {
    const Share rows(x_.rows, blocks_, block);
    // Workers that share a block each pack it, and so never wait for one another.
    const bool writes_normalized = tile == 0 && linear_.normalized.data != nullptr;
    if (scratch.packed_block != block || writes_normalized) pack(rows, writes_normalized, scratch);
    scratch.packed_block = block;

    const Place place = place_of(tile);
    const Segment& segment = *place.segment;
    const Region region{rows.first, rows.count, place.column, place.columns};
    const Matrix sums(scratch.tile, region.rows, region.columns, layout_.tile_stride);
    const Matrix gate(scratch.gate, region.rows, region.columns, layout_.tile_stride);
    if (segment.gate.weight != nullptr) {
      multiply(segment.gate, region, scratch, place.panels(segment.projection), gate, {});
      finish(segment.gate, region, gate, {}, gate);
    }
    const std::byte* next_panels = place_of((tile + 1) % tiles_).first_panels();
    multiply(segment.projection, region, scratch, next_panels, sums, region.of(segment.y));
    finish(segment.projection, region, sums, gate, region.of(segment.y));
  }

  void pack(const Share& rows, bool writes_normalized, Scratch& scratch) const {
    const Kernels& kernels = context_.kernels();
    kernels.rows.pack_rows(
        x_.take_rows(rows.first, rows.count), linear_.norm ? &*linear_.norm : nullptr,
        scratch.packed, scratch.blocks,
        writes_normalized ? linear_.normalized.take_rows(rows.first, rows.count) : Matrix());
    if (layout_.balanced)
      scratch.paired_rows = kernels.pairing.balance_rows(scratch.packed, rows.count, x_.width);
  }

  /// `next_panels` and `result` are only prefetched.
  void multiply(const Projection& projection, const Region& region, const Scratch& scratch,
                const std::byte* next_panels, const Matrix& sums, const Matrix& result) const {
    const Kernels& kernels = context_.kernels();
    const PackedWeight& weight = *projection.weight;
    Product product{.a = scratch.packed,
                    .blocks = scratch.blocks,
                    .rows = region.rows,
                    .depth = x_.width,
                    .panels = weight.panel(region.column / kPanel),
                    .panel_bytes = weight.panel_bytes(),
                    .panel_count = ceil_div(region.columns, kPanel),
                    .balances = weight.balance(region.column / kPanel),
                    .paired_rows = scratch.paired_rows,
                    .c = sums.row(0),
                    .c_stride = sums.stride,
                    .next_panels = next_panels,
                    .prefetch_bytes = context_.tuning().prefetch_bytes,
                    .result = result};
    for (const Step& step : projection.epilogue) {
      if (const auto* with = std::get_if<Combine>(&step))
        product.operand = region.of(with->operand);
    }
    if (is_quantized(weight.format())) return kernels.integers.multiply(weight.format(), product);
    kernels.products.multiply(weight.format(), product);
    if (layout_.balanced) kernels.pairing.restore(product);
  }

  void finish(const Projection& projection, const Region& region, const Matrix& sums,
              const ConstMatrix& gate, const Matrix& result) const {
    for (const Step& step : projection.epilogue) {
      const bool last = &step == &projection.epilogue.back();
      run_step(context_.kernels(), step, region, sums, gate, last ? result : sums);
    }
    if (projection.epilogue.empty() && result.data != sums.data) {
      context_.kernels().elements.copy(sums, result);
    }
  }

  const Context& context_;
  const ConstMatrix& x_;
  const Linear& linear_;
  const Layout& layout_;
  size_t workers_;
  size_t blocks_;
  size_t tiles_ = 0;
  /// Tiles are numbered lane by lane, and each lane has an equal part of every segment. With a lane
  /// for each worker, their loads are even, and each begins in the first segment.
  size_t lanes_;
};

}  // namespace

size_t linear_workspace(const Context& context, size_t rows, const Linear& linear) {
  Carver counter;
  const Layout layout(context, rows, linear, counter);
  return counter.bytes_needed();
}

void linear(const Context& context, ConstMatrix x, const Linear& linear, Workspace workspace) {
  Carver carver(workspace);
  const Layout layout(context, x.rows, linear, carver);
  check_linear(x, linear);
  if (x.rows > 0) Call(context, x, linear, layout).run();
}

}  // namespace fuselet::ops
