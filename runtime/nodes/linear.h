#pragma once

#include "runtime/nodes/steps.h"

namespace fuselet::runtime {

struct ProjectionSpec {
  WeightRef weight;
  std::vector<StepSpec> epilogue;
};

struct SegmentSpec {
  ProjectionSpec projection;
  std::optional<ProjectionSpec> gate;
};

/// Every linear, plain or fused. Its inputs are x and then the operands of its steps. Its outputs
/// are one for each segment and then, if it `writes_norm`, the normalised x.
class LinearOp final : public Op {
 public:
  std::string describe() const override;
  OpClass op_class() const override { return OpClass::product; }
  Cost cost(const Batch& batch) const override;
  std::vector<WeightRef> weights() const override;
  Kernel prepare(WeightStore& weights) const override;
  void evaluate(Evaluation& call) const override;

  /// Whether it is as a user writes one: a weight, and at most a bias.
  bool is_plain() const;

  Axis axis = kTokens;
  std::optional<NormSpec> norm;
  bool writes_norm = false;
  std::vector<SegmentSpec> segments;

 private:
  std::vector<const ProjectionSpec*> projections() const;
};

}  // namespace fuselet::runtime
