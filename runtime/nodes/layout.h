#pragma once

#include "runtime/op.h"

namespace fuselet::runtime {

class SliceOp final : public Op {
 public:
  SliceOp(size_t start, size_t size) : start(start), size(size) {}

  std::string describe() const override;
  Kernel prepare(WeightStore& weights) const override;
  void evaluate(Evaluation& call) const override;

  size_t start;
  size_t size;
};

}  // namespace fuselet::runtime
