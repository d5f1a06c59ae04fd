// Row-by-row ops that can run alone or as steps of a linear's epilogue.
#pragma once

#include "runtime/nodes/rope_spec.h"
#include "runtime/op.h"

namespace fuselet::runtime {

struct BiasSpec {
  WeightRef weight;
};
struct NormSpec {
  bool centred = false;
  float eps = 0;
  std::optional<WeightRef> gain;
  std::optional<WeightRef> bias;
  size_t group = 0;
};
struct CombineSpec {
  ops::Binary binary = ops::Binary::add;
  /// Which of the node's inputs is the other side.
  size_t operand = 1;
};
using StepSpec = std::variant<BiasSpec, ops::Unary, CombineSpec, ops::Gate, RopeSpec, NormSpec>;

std::string describe(const StepSpec& step);
void list_weights(const StepSpec& step, std::vector<WeightRef>& weights);

/// The steps of one node, with their weights. Operands and angles are bound for each run.
class PreparedSteps {
 public:
  explicit PreparedSteps(Axis axis) : axis_(axis) {}

  void add(const StepSpec& step, WeightStore& weights);
  std::span<const ops::Step> unbound() const { return steps_; }
  const std::vector<RopeUse>& ropes() const { return ropes_; }

  std::pmr::vector<ops::Step> bind(const Frame& frame) const;

 private:
  Axis axis_;
  std::vector<ops::Step> steps_;
  /// For each step, its operand among the inputs or its angles among `ropes_`.
  std::vector<size_t> sources_;
  std::vector<RopeUse> ropes_;
};

class StepOp final : public Op {
 public:
  StepOp(StepSpec step, const Shape& shape) : step(std::move(step)), shape(shape) {}

  std::string describe() const override { return runtime::describe(step); }
  OpClass op_class() const override;
  Cost cost(const Batch& batch) const override;
  std::vector<WeightRef> weights() const override;
  Kernel prepare(WeightStore& weights) const override;
  void evaluate(Evaluation& call) const override;
  bool mixes_rows() const override { return shape.is_scores(); }
  size_t switch_length() const override;
  std::optional<Future> future(std::span<const Future> inputs) const override;

  StepSpec step;
  Shape shape;
};

}  // namespace fuselet::runtime
