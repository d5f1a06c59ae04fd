#pragma once

#include "fuselet/session.h"
#include "runtime/batch.h"

namespace fuselet::models {

/// Matches a call's tensors with a graph's inputs and outputs. It keeps its memory between calls.
class CallTensors {
 public:
  explicit CallTensors(const runtime::Graph& graph);

  /// Checks the inputs' names and shapes, and works out the sequences, all at position 0.
  void measure(const Inputs& inputs, bool last_only);
  Dims output_shape(size_t index) const;
  /// After `measure`. Converts the inputs that cannot be read in place.
  void bind(const ops::Context& context, const Outputs& outputs);

  runtime::Batch& batch() { return batch_; }
  std::span<const ops::ConstMatrix> inputs() const { return input_rows_; }
  std::span<const ops::Matrix> outputs() const { return output_rows_; }

 private:
  enum class Form : uint8_t { single, batched, ragged };

  void measure_input(size_t index, const Input& input);
  ops::ConstMatrix rows_of(const ops::Context& context, size_t index);

  const runtime::Graph& graph_;
  runtime::Batch batch_;
  Form form_ = Form::single;
  std::vector<std::optional<Input>> given_;
  /// For each axis, the input that set its lengths.
  std::vector<std::optional<size_t>> measured_by_;
  std::vector<ops::Buffer> converted_;
  std::vector<ops::ConstMatrix> input_rows_;
  std::vector<ops::Matrix> output_rows_;
};

}  // namespace fuselet::models
