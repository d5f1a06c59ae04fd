// Weights into panels, and single rows back out of them.
#include <cmath>
#include <cstring>

#include "fuselet/ops/linear.h"
#include "ops/blocks.h"
#include "ops/checks.h"
#include "ops/kernels/table.h"
#include "ops/split.h"

namespace fuselet::ops {
namespace {

constexpr size_t kReleaseBytes = size_t{4} << 20;
/// In shallower products, balancing costs what pairing saves.
constexpr size_t kLeastPairedInputs = 128;

size_t bytes_of_panel(Format format, size_t inputs) {
  return is_quantized(format) ? quantized_panel_bytes(format, inputs)
                              : round_up(inputs, 2) * kPanel * size_of(DType(format));
}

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

/// An input's share of the mean square, plus one, since sizes are only a guess. Padded to blocks.
std::vector<float> importance_of(std::span<const float> sizes, size_t inputs) {
  require(sizes.empty() || sizes.size() == inputs, "pack: there are {} input sizes for {} inputs",
          sizes.size(), inputs);
  std::vector<float> importance(round_up(inputs, kBlock), 1);
  double mean = 0;
  for (const double size : sizes) mean += size * size / double(inputs);
  for (size_t i = 0; i < sizes.size() && std::isnormal(mean); ++i) {
    importance[i] += float(double(sizes[i]) * sizes[i] / mean);
  }
  return importance;
}

/// `weight` is [outputs, inputs] unless it is transposed. `scratch` holds two panels of floats.
void round_panel(const Kernels& kernels, const ConstMatrix& weight, bool transposed, Format format,
                 std::span<const float> importance, float* scratch, std::byte* panel) {
  const size_t outputs = transposed ? weight.width : weight.rows;
  const size_t inputs = transposed ? weight.rows : weight.width;
  const size_t floats = round_up(inputs, kBlock) * kPanel;
  if (outputs * inputs < floats) std::fill_n(scratch, floats, 0);
  const Matrix columns(scratch, inputs, outputs, kPanel);
  const Matrix widened = transposed ? columns : Matrix(scratch + floats, outputs, inputs);
  kernels.elements.copy(weight, widened);
  if (!transposed) kernels.elements.transpose(widened, columns);
  quantize_panel(kernels, scratch, importance, format, panel);
}

}  // namespace

PackedWeight::PackedWeight(const Context& context, ConstMatrix weight, const PackOptions& options)
    : outputs_(options.transposed ? weight.width : weight.rows),
      inputs_(options.transposed ? weight.rows : weight.width),
      format_(options.quantize.value_or(Format(weight.dtype))) {
  static_assert(Format(DType::f32) == Format::f32 && Format(DType::f16) == Format::f16 &&
                Format(DType::bf16) == Format::bf16);
  check_floats("pack: the weight", weight);
  require(!options.quantize || format_ >= Format::q4, "pack: quantize must be q4, q6 or q8");
  const Kernels& kernels = context.kernels();
  const size_t scratch_bytes =
      options.transposed || options.quantize ? 2 * round_up(inputs_, kBlock) * kLineBytes : 0;
  const std::vector<float> importance =
      options.quantize ? importance_of(options.input_sizes, inputs_) : std::vector<float>();
  if (options.paired && kernels.pairing.balance_panel != nullptr && !options.quantize &&
      inputs_ >= kLeastPairedInputs) {
    const size_t bytes = ceil_div(outputs_, kPanel) * sizeof(PanelBalance);
    balances_ = options.pool != nullptr ? options.pool->take(bytes) : Buffer(bytes);
  }
  const Buffer scratch(checked_product(context.threads(), scratch_bytes));
  fill(context, weight, options, [&](size_t first, size_t count, std::byte* panel, size_t worker) {
    void* own = scratch.data() + worker * scratch_bytes;
    const ConstMatrix part =
        options.transposed ? weight.take_columns(first, count) : weight.take_rows(first, count);
    if (options.quantize) {
      return round_panel(kernels, part, options.transposed, format_, importance,
                         static_cast<float*>(own), panel);
    }
    if (count < kPanel || inputs_ % 2 != 0) std::memset(panel, 0, panel_bytes_);
    const Matrix upright(own, weight.dtype, count, inputs_, round_up(inputs_, 2));
    if (options.transposed) kernels.elements.transpose(part, upright);
    pack_panel(kernels, options.transposed ? upright : part, panel);
    if (balances_.data() == nullptr) return;
    reinterpret_cast<PanelBalance*>(balances_.data())[first / kPanel] =
        kernels.pairing.balance_panel(format_, panel, inputs_);
  });
  const std::span balances(balance(0), balances_.size() / sizeof(PanelBalance));
  if (std::ranges::none_of(balances, &PanelBalance::paired)) balances_ = {};
}

const PanelBalance* PackedWeight::balance(size_t panel) const {
  const auto* all = reinterpret_cast<const PanelBalance*>(balances_.data());
  return all != nullptr ? all + panel : nullptr;
}

PackedWeight::PackedWeight(const Context& context, const QuantizedMatrix& weight,
                           const PackOptions& options)
    : outputs_(weight.rows), inputs_(weight.width), format_(weight.format) {
  require(!options.transposed && !options.quantize,
          "pack: a quantised weight can be neither transposed nor quantised again");
  require(weight.data != nullptr, "pack: the weight has no data");
  fill(context, weight.bytes(), options, [&](size_t first, size_t count, std::byte* panel, size_t) {
    repack_panel(weight.take_rows(first, count), panel);
  });
}

size_t PackedWeight::most_bytes(Format format, size_t outputs, size_t inputs) {
  const size_t balance = is_quantized(format) ? 0 : sizeof(PanelBalance);
  return checked_product(ceil_div(outputs, kPanel), bytes_of_panel(format, inputs) + balance) +
         kAlignment;
}

void PackedWeight::fill(const Context& context, const ConstMatrix& source,
                        const PackOptions& options,
                        const std::function<void(size_t, size_t, std::byte*, size_t)>& pack) {
  require(outputs_ > 0 && inputs_ > 0, "pack: the weight is empty");
  panel_bytes_ = bytes_of_panel(format_, inputs_);
  const size_t panels = ceil_div(outputs_, kPanel);
  const size_t bytes = checked_product(panels, panel_bytes_);
  panels_ = options.pool != nullptr ? options.pool->take(bytes) : Buffer(bytes);

  const size_t workers = context.workers_for(double(bytes) * kMathNanoseconds);
  const size_t batch = options.transposed ? panels : ceil_div(kReleaseBytes, panel_bytes_);
  for (size_t first = 0; first < panels; first += batch) {
    context.for_each(std::min(batch, panels - first), workers, [&](size_t task, size_t worker) {
      const size_t output = (first + task) * kPanel;
      pack(output, std::min(kPanel, outputs_ - output),
           panels_.data() + (first + task) * panel_bytes_, worker);
    });
    if (!options.on_packed) continue;
    const size_t rows = std::min(batch * kPanel, outputs_ - first * kPanel);
    options.on_packed(options.transposed ? source : source.take_rows(first * kPanel, rows));
  }
}

void gather(const Context& context, const PackedWeight& table, std::span<const int32_t> ids,
            Matrix y) {
  check_matrix("gather: y", y, ids.size(), table.inputs());
  for (const int32_t id : ids) {
    require(id >= 0 && size_t(id) < table.outputs(), "the id {} is outside the table's 0 to {}", id,
            table.outputs() - 1);
  }
  const Kernels& kernels = context.kernels();
  const auto unpack =
      is_quantized(table.format()) ? kernels.integers.unpack : kernels.products.unpack;
  split_rows(context, ids.size(), double(y.width), [&](size_t first, size_t count) {
    for (size_t i = first; i < first + count; ++i) {
      unpack(table.format(), table.panel(ids[i] / kPanel), ids[i] % kPanel, y.width, y.row(i));
      if (const PanelBalance* balance = table.balance(ids[i] / kPanel);
          balance != nullptr && balance->paired) {
        const Matrix row = y.take_rows(i, 1);
        kernels.elements.apply(row, {Function::scale, balance->units[ids[i] % kPanel]}, row);
      }
    }
  });
}

}  // namespace fuselet::ops
