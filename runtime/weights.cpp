#include "runtime/weights.h"

#include <numeric>
#include <utility>

#include "fuselet/ops/layout.h"
#include "ops/checks.h"
#include "ops/quotas.h"

namespace fuselet::runtime {

Dims WeightRef::stored_shape() const {
  if (role != WeightRole::matrix) return {outputs};
  return transposed ? Dims{inputs, outputs} : Dims{outputs, inputs};
}

WeightRef WeightRef::part(size_t start, size_t size) const {
  WeightRef part = *this;
  part.first += start;
  part.count = size;
  return part;
}

ops::QuantizedMatrix StoredWeight::quantized() const {
  const size_t width = tensor.shape[tensor.shape.rank() - 1];
  return {tensor.data, blocks.value_or(ops::Format::f32), tensor.shape.count() / width, width};
}

void WeightSource::check(const WeightRef& weight) const {
  const StoredWeight stored = find(weight);
  const Dims& shape = stored.tensor.shape;
  const Dims wanted = weight.stored_shape();
  if (shape != wanted) {
    const bool swapped = wanted.rank() == 2 && shape == Dims{wanted[1], wanted[0]};
    fail("the weight '{}' is {}, but the graph needs {}{}", weight.name, shape.text(),
         wanted.text(),
         swapped ? fmt::format("; should this node have 'transposed: {}'?", !weight.transposed)
                 : "");
  }
  require(stored.blocks || stored.tensor.dtype <= DType::f64,
          "the weight '{}' is {}, but must be floating-point", weight.name,
          name_of(stored.tensor.dtype));
}

ops::Format WeightSource::format_of(const WeightRef& weight) const {
  const StoredWeight stored = find(weight);
  const DType dtype = stored.tensor.dtype;
  return stored.blocks.value_or(ops::is_float(dtype) ? ops::Format(dtype) : ops::Format::f32);
}

std::pair<StoredWeight, ops::ConstMatrix> WeightSource::read(const WeightRef& weight) const {
  check(weight);
  StoredWeight stored = find(weight);
  const Dims shape = stored.tensor.shape;
  if (stored.blocks) {
    const ops::Context context({.threads = 1});
    const ops::PackedWeight packed(context, stored.quantized());
    std::vector<int32_t> rows(packed.outputs());
    std::iota(rows.begin(), rows.end(), 0);
    const auto dense = std::make_shared<Array>(shape);
    ops::gather(context, packed, rows, *dense);
    stored = {*dense, dense};
  } else if (!ops::is_float(stored.tensor.dtype) ||
             !ops::even_row_stride(shape, stored.tensor.strides)) {
    const auto dense = std::make_shared<Array>(shape);
    ops::convert(ops::Context({.threads = 1}), stored.tensor, *dense);
    stored = {*dense, dense};
  }
  const ops::ConstMatrix whole = stored.tensor;
  const bool by_rows = weight.role == WeightRole::matrix && !weight.transposed;
  return {stored, by_rows ? whole.take_rows(weight.first, weight.count)
                          : whole.take_columns(weight.first, weight.count)};
}

void WeightStore::check(const WeightRef& weight) {
  source_.check(weight);
  quantized_ |= rounded_.contains(weight.name) || source_.is_quantized(weight);
  const auto [entry, is_new] = shapes_.emplace(weight.name, weight.stored_shape());
  if (is_new) {
    const bool rounded = rounded_.contains(weight.name) && !source_.is_quantized(weight);
    const ops::Format format =
        rounded ? rounded_.at(weight.name).format : source_.format_of(weight);
    const size_t bytes = weight.role == WeightRole::matrix
                             ? ops::PackedWeight::most_bytes(format, weight.outputs, weight.inputs)
                             : weight.outputs * sizeof(float);
    awaited_bytes_ = checked_size(awaited_bytes_ + bytes);
  }
  const Dims& earlier = entry->second;
  if (earlier != weight.stored_shape()) {
    fail("the weight '{}' must be {} here, but {} for an earlier node", weight.name,
         weight.stored_shape().text(), earlier.text());
  }
}

void WeightStore::require_room() {
  const size_t bytes = std::exchange(awaited_bytes_, 0);
  ops::require_memory(bytes, "packing the weights");
  pool_.reserve(bytes);
}

WeightStore::Key WeightStore::key_of(const WeightRef& weight) {
  return {weight.name,   weight.outputs, weight.inputs, weight.transposed,
          weight.offset, weight.first,   weight.count};
}

const ops::PackedWeight& WeightStore::packed(const WeightRef& weight) {
  const Key key = key_of(weight);
  if (const auto known = prepared_->matrices.find(key); known != prepared_->matrices.end()) {
    return known->second;
  }
  const auto keep = [&](const auto& part, const ops::PackOptions& options) -> auto& {
    return prepared_->matrices.emplace(key, ops::PackedWeight(context_, part, options))
        .first->second;
  };
  if (source_.is_quantized(weight) && !weight.transposed) {
    const StoredWeight stored = source_.find(weight);
    return keep(stored.quantized().take_rows(weight.first, weight.count),
                {.pool = &pool_, .on_packed = stored.release});
  }
  const auto [stored, part] = source_.read(weight);
  ops::PackOptions options{
      .transposed = weight.transposed, .pool = &pool_, .on_packed = stored.release};
  if (const auto rounding = rounded_.find(weight.name); rounding != rounded_.end()) {
    options.quantize = rounding->second.format;
    options.input_sizes = vector(rounding->second.gain);
  }
  return keep(part, options);
}

std::span<const float> WeightStore::vector(const std::optional<WeightRef>& weight) {
  if (!weight) return {};
  std::vector<float>& values = prepared_->vectors[key_of(*weight)];
  if (values.empty()) {
    const auto [stored, part] = source_.read(*weight);
    values.resize(weight->count);
    ops::copy(context_, part, {values.data(), 1, values.size()});
    for (float& value : values) value = float(value + weight->offset);
    if (stored.release) stored.release(part);
  }
  return values;
}

size_t WeightStore::bytes() const {
  size_t bytes = 0;
  for (const auto& [key, matrix] : prepared_->matrices) bytes += matrix.bytes();
  for (const auto& [key, values] : prepared_->vectors) bytes += values.size() * sizeof(float);
  return bytes;
}

}  // namespace fuselet::runtime
