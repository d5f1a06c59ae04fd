// Weights into panels, and single rows back out of them.
#include <cstring>

#include "fuselet/ops/linear.h"
#include "ops/checks.h"
#include "ops/kernels/table.h"
#include "ops/split.h"

namespace fuselet::ops {
namespace {

constexpr size_t kReleaseBytes = size_t{4} << 20;

/// `rows` holds up to kPanel outputs. A line is a column of them, or for bf16 two columns.
void pack_panel(const Kernels& kernels, const ConstMatrix& rows, std::byte* panel) {
  if (rows.dtype != DType::bf16) {
    return kernels.elements.transpose(rows, {panel, rows.dtype, rows.width, rows.rows, kPanel});
  }
  // Pairs move as 32-bit words, and whatever cannot, one at a time.
  const size_t pairs = rows.stride % 2 == 0 ? rows.width / 2 : 0;
  kernels.elements.transpose({rows.data, DType::u32, rows.rows, pairs, rows.stride / 2},
                             {panel, DType::u32, pairs, rows.rows, kPanel});
  for (size_t row = 0; row < rows.rows; ++row) {
    const auto* from = static_cast<const std::byte*>(rows.take_rows(row, 1).data);
    for (size_t k = 2 * pairs; k < rows.width; ++k) {
      std::memcpy(panel + ((k / 2 * kPanel + row) * 2 + k % 2) * 2, from + k * 2, 2);
    }
  }
}

}  // namespace

PackedWeight::PackedWeight(const Context& context, ConstMatrix weight, const PackOptions& options)
    : outputs_(options.transposed ? weight.width : weight.rows),
      inputs_(options.transposed ? weight.rows : weight.width),
      format_(Format(weight.dtype)),
      panel_bytes_(round_up(inputs_, 2) * kPanel * size_of(weight.dtype)) {
  static_assert(Format(DType::f32) == Format::f32 && Format(DType::f16) == Format::f16 &&
                Format(DType::bf16) == Format::bf16);
  check_floats("pack: the weight", weight);
  require(outputs_ > 0 && inputs_ > 0, "pack: the weight is empty");
  const size_t panels = ceil_div(outputs_, kPanel);
  const size_t bytes = checked_product(panels, panel_bytes_);
  panels_ = options.pool != nullptr ? options.pool->take(bytes) : Buffer(bytes);

  const Kernels& kernels = context.kernels();
  const size_t workers = context.workers_for(double(bytes) * kMathNanoseconds);
  const Buffer upright(options.transposed ? workers * panel_bytes_ : 0);
  const auto pack = [&](size_t index, size_t worker) {
    std::byte* panel = panels_.data() + index * panel_bytes_;
    const size_t first = index * kPanel;
    const size_t count = std::min(kPanel, outputs_ - first);
    if (count < kPanel || inputs_ % 2 != 0) std::memset(panel, 0, panel_bytes_);
    if (!options.transposed) return pack_panel(kernels, weight.take_rows(first, count), panel);
    const Matrix rows(upright.data() + worker * panel_bytes_, weight.dtype, count, inputs_,
                      round_up(inputs_, 2));
    kernels.elements.transpose(weight.take_columns(first, count), rows);
    pack_panel(kernels, rows, panel);
  };
  const size_t batch = options.transposed ? panels : ceil_div(kReleaseBytes, panel_bytes_);
  for (size_t first = 0; first < panels; first += batch) {
    context.for_each(std::min(batch, panels - first), workers,
                     [&](size_t task, size_t worker) { pack(first + task, worker); });
    if (!options.on_packed) continue;
    const size_t rows = std::min(batch * kPanel, outputs_ - first * kPanel);
    options.on_packed(options.transposed ? weight : weight.take_rows(first * kPanel, rows));
  }
}

void gather(const Context& context, const PackedWeight& table, std::span<const int32_t> ids,
            Matrix y) {
  check_matrix("gather: y", y, ids.size(), table.inputs());
  for (const int32_t id : ids) {
    require(id >= 0 && size_t(id) < table.outputs(), "the id {} is outside the table's 0 to {}", id,
            table.outputs() - 1);
  }
  split_rows(context, ids.size(), double(y.width), [&](size_t first, size_t count) {
    for (size_t i = first; i < first + count; ++i) {
      context.kernels().products.unpack(table.format(), table.panel(ids[i] / kPanel),
                                        ids[i] % kPanel, y.width, y.row(i));
    }
  });
}

}  // namespace fuselet::ops
