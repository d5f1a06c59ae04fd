#include "models/call_tensors.h"

#include <algorithm>

#include "fuselet/ops/layout.h"
#include "ops/checks.h"
#include "runtime/messages.h"

namespace fuselet::models {
namespace {

using runtime::kMostSequences;
using runtime::kTokens;
using runtime::Port;
using runtime::Shape;
using runtime::ValueKind;

/// How many leading dimensions count rows. One feature may go without a dimension of its own.
size_t row_rank(const Shape& shape, const Dims& given) {
  const size_t rank = given.rank();
  const bool has_features =
      shape.kind == ValueKind::features && (shape.width > 1 || (rank > 1 && given[rank - 1] == 1));
  if (!has_features) return rank;
  return rank > 0 && given[rank - 1] == shape.width ? rank - 1 : 0;
}

bool is_aligned(const void* data) { return reinterpret_cast<uintptr_t>(data) % sizeof(float) == 0; }

}  // namespace

CallTensors::CallTensors(const runtime::Graph& graph)
    : graph_(graph),
      given_(graph.inputs.size()),
      measured_by_(graph.axes.size()),
      converted_(graph.inputs.size()),
      input_rows_(graph.inputs.size()),
      output_rows_(graph.outputs.size()) {}

void CallTensors::measure(const Inputs& inputs, bool last_only) {
  std::ranges::fill(given_, std::nullopt);
  std::ranges::fill(measured_by_, std::nullopt);
  batch_.reset(graph_.axes.size());
  inputs.for_each([&](const Input& input) {
    const size_t index = index_named("input", input.name, graph_.inputs, &Port::name);
    require(!given_[index], "the input '{}' is given twice", input.name);
    given_[index] = input;
  });
  // Inputs with lengths go first, since others on their axis may leave them out.
  for (const bool ragged : {true, false}) {
    for (size_t i = 0; i < given_.size(); ++i) {
      const auto& input = given_[i];
      if (input && input->lengths.empty() != ragged) measure_input(i, *input);
    }
  }
  for (size_t i = 0; i < given_.size(); ++i) {
    const Port& port = graph_.inputs[i];
    require(given_[i] || (port.fallback && measured_by_[graph_.shape(port.value).axis]),
            "the input '{}' is missing", port.name);
  }
  for (size_t i = 0; i < batch_.size(); ++i) {
    const size_t length = batch_.length(kTokens, i);
    batch_[i] = {.final_length = length,
                 .wanted = last_only ? std::min<size_t>(length, 1) : length};
  }
}

void CallTensors::measure_input(size_t index, const Input& input) {
  const Port& port = graph_.inputs[index];
  const Shape& shape = graph_.shape(port.value);
  const Dims& given = input.tensor.shape;
  const size_t rank = row_rank(shape, given);
  const bool ragged = !input.lengths.empty();
  if (rank != 1 && (rank != 2 || ragged)) {
    fail("the input '{}' is {}, but must be {}{}", port.name, given.text(),
         graph_.shape_text(port.value), ragged ? "" : ", with or without a batch dimension first");
  }
  if (ragged) {
    size_t total = 0;
    for (const size_t length : input.lengths) total = checked_size(total + checked_size(length));
    require(total == given[0], "the lengths of '{}' add up to {}, but it has {} rows", port.name,
            total, given[0]);
  }
  const size_t sequences = ragged ? input.lengths.size() : rank == 2 ? given[0] : 1;
  const auto length = [&](size_t i) { return ragged ? input.lengths[i] : given[rank - 1]; };
  const auto disagree = [&](size_t other) {
    fail("the inputs '{}' {} and '{}' {} disagree on their sequences or their tokens",
         graph_.inputs[other].name, given_[other].value().tensor.shape.text(), port.name,
         given.text());
  };

  const auto earlier = std::ranges::find_if(measured_by_, &std::optional<size_t>::has_value);
  std::optional<size_t>& same_axis = measured_by_[shape.axis];
  if (earlier == measured_by_.end()) {
    require(sequences <= kMostSequences, "a batch is limited to {} sequences", kMostSequences);
    form_ = ragged ? Form::ragged : rank == 2 ? Form::batched : Form::single;
    for (size_t i = 0; i < sequences; ++i) batch_.add({});
  } else if (same_axis && form_ == Form::ragged && !ragged && rank == 1) {
    if (given[0] != batch_.rows(shape.axis)) disagree(*same_axis);
    return;
  } else if (sequences != batch_.size()) {
    disagree(earlier->value());
  }
  for (size_t i = 0; i < sequences; ++i) {
    if (same_axis && batch_.length(shape.axis, i) != length(i)) disagree(*same_axis);
    batch_.set_length(shape.axis, i, length(i));
  }
  same_axis = index;
}

Dims CallTensors::output_shape(size_t index) const {
  const Shape& shape = graph_.shape(graph_.outputs[index].value);
  const auto length = [&](runtime::Axis axis) {
    return batch_.size() > 0 ? batch_.length(axis, 0) : 0;
  };
  if (shape.is_scores()) {
    if (form_ == Form::ragged) return {batch_.elements(shape)};
    const std::array sizes{batch_.size(), shape.width, length(shape.axis), length(shape.key_axis)};
    return Dims(std::span(sizes).subspan(form_ == Form::single ? 1 : 0));
  }
  const size_t rows = shape.axis == kTokens ? batch_.wanted_rows() : batch_.rows(shape.axis);
  if (form_ != Form::batched) return {rows, shape.width};
  return {batch_.size(), rows / std::max<size_t>(batch_.size(), 1), shape.width};
}

ops::ConstMatrix CallTensors::rows_of(const ops::Context& context, size_t index) {
  const Port& port = graph_.inputs[index];
  const Shape& shape = graph_.shape(port.value);
  const DType dtype = shape.kind == ValueKind::integers ? DType::i32 : DType::f32;
  const size_t rows = batch_.rows(shape.axis);
  const double fallback = port.fallback.value_or(0);
  const ConstTensor given = given_[index]
                                ? given_[index].value().tensor
                                : ConstTensor(&fallback, DType::f64, {rows, shape.width}, {0, 0});
  require(given.data != nullptr || rows == 0, "the input '{}' has no data", port.name);
  require(given.strides.rank() == given.shape.rank(),
          "the input '{}' needs a stride for each dimension", port.name);

  if (given.dtype == dtype && is_aligned(given.data)) {
    if (given.strides == given.shape.dense_strides())
      return {given.data, dtype, rows, shape.width, shape.width};
    const auto stride = ops::even_row_stride(given.shape, given.strides);
    if (shape.width > 1 && stride) return {given.data, dtype, rows, shape.width, *stride};
  }
  const size_t bytes = checked_product(rows, shape.width * size_of(dtype));
  if (converted_[index].size() < bytes) converted_[index] = ops::Buffer(bytes);
  try {
    ops::convert(context, given, {converted_[index].data(), dtype, given.shape});
  } catch (const Error& error) {
    fail("the input '{}': {}", port.name, error.what());
  }
  return {converted_[index].data(), dtype, rows, shape.width, shape.width};
}

void CallTensors::bind(const ops::Context& context, const Outputs& outputs) {
  for (size_t i = 0; i < input_rows_.size(); ++i) input_rows_[i] = rows_of(context, i);
  std::ranges::fill(output_rows_, ops::Matrix());
  outputs.for_each([&](const Output& output) {
    const size_t index = index_named("output", output.name, graph_.outputs, &Port::name);
    const Tensor& tensor = output.tensor;
    const Dims shape = output_shape(index);
    const bool scores = graph_.shape(graph_.outputs[index].value).is_scores();
    const auto last = [](const Dims& dims) { return dims.rank() > 0 ? dims[dims.rank() - 1] : 0; };
    if (tensor.dtype != DType::f32 || tensor.shape.count() != shape.count() ||
        last(tensor.shape) != last(shape)) {
      fail("the output '{}' is {} {}, but must be f32 {}", output.name, name_of(tensor.dtype),
           tensor.shape.text(), shape.text());
    }
    if (shape.count() == 0) return;
    require(output_rows_[index].data == nullptr, "the output '{}' is given twice", output.name);
    const auto stride = ops::even_row_stride(tensor.shape, tensor.strides);
    require(tensor.data != nullptr && is_aligned(tensor.data) && stride &&
                (!scores || stride == last(shape)),
            "the output '{}' needs aligned data in contiguous rows", output.name);
    const ops::Matrix rows = tensor;
    const auto overlaps = [&](const ops::ConstMatrix& other) { return ops::overlap(rows, other); };
    require(
        std::ranges::none_of(input_rows_, overlaps) && std::ranges::none_of(output_rows_, overlaps),
        "the output '{}' overlaps an input or another output", output.name);
    output_rows_[index] = rows;
  });
}

}  // namespace fuselet::models
