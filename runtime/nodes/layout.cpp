// Ops that cut, join, pick or pool.
#include "runtime/nodes/layout.h"

#include "fuselet/ops/layout.h"
#include "runtime/interpreter.h"
#include "runtime/nodes/kinds.h"

namespace fuselet::runtime {
namespace {

using Eigen::Index;

class ConcatOp final : public Op {
 public:
  std::string describe() const override { return "concat"; }

  Kernel prepare(WeightStore& /*weights*/) const override {
    return {[](const Frame& frame) {
      size_t column = 0;
      for (const ops::Matrix& x : frame.inputs) {
        ops::copy(frame.context, x, frame.outputs[0].take_columns(column, x.width));
        column += x.width;
      }
    }};
  }

  void evaluate(Evaluation& call) const override {
    for (const Values* x : call.inputs) {
      call.result.conservativeResize(x->rows(), call.result.cols() + x->cols());
      call.result.rightCols(x->cols()) = *x;
    }
  }
};

/// An op that reads across a sequence's rows, and so cannot step if they are its tokens.
class AcrossRowsOp : public Op {
 public:
  explicit AcrossRowsOp(Axis axis) : axis(axis) {}
  bool mixes_rows() const override { return true; }
  std::optional<Future> future(std::span<const Future> /*inputs*/) const override {
    return axis == kTokens ? std::nullopt : std::optional(Future::unmasked);
  }

  Axis axis;
};

class SelectOp final : public AcrossRowsOp {
 public:
  SelectOp(Axis axis, Axis index_axis) : AcrossRowsOp(axis), index_axis_(index_axis) {}
  std::string describe() const override { return "select"; }

  Kernel prepare(WeightStore& /*weights*/) const override {
    return {[op = *this](const Frame& frame) {
      const ops::Matrix& x = frame.inputs[0];
      size_t row = 0;
      frame.batch.for_each(op.axis, [&](size_t sequence, size_t first, size_t rows) {
        for (size_t end = row + frame.batch.length(op.index_axis_, sequence); row < end; ++row) {
          const size_t index = row_at(*frame.inputs[1].row<int32_t>(row), rows);
          std::copy_n(x.row(first + index), x.width, frame.outputs[0].row(row));
        }
      });
    }};
  }

  void evaluate(Evaluation& call) const override {
    const Values& x = call.input(0);
    call.result.resize(call.input(1).rows(), x.cols());
    for (Index row = 0; row < call.result.rows(); ++row) {
      call.result.row(row) = x.row(Index(row_at(Index(call.input(1)(row, 0)), x.rows())));
    }
  }

 private:
  static size_t row_at(Index index, size_t rows) {
    require(index >= -Index(rows) && index < Index(rows), "there is no row {} among {}", index,
            rows);
    return index < 0 ? rows + index : index;
  }

  Axis index_axis_;
};

const std::vector<std::string>& pooling_names() {
  static const std::vector<std::string> names{"first", "last", "mean", "max"};
  return names;
}

class PoolOp final : public AcrossRowsOp {
 public:
  PoolOp(Axis axis, ops::Pooling pooling) : AcrossRowsOp(axis), pooling_(pooling) {}
  std::string describe() const override {
    return "pool(" + pooling_names()[size_t(pooling_)] + ")";
  }

  Kernel prepare(WeightStore& /*weights*/) const override {
    return {[op = *this](const Frame& frame) {
      frame.batch.for_each(op.axis, [&](size_t sequence, size_t first, size_t rows) {
        ops::pool(
            frame.inputs[0].take_rows(first, rows), op.pooling_,
            frame.outputs[0].take_rows(sequence, 1),
            frame.inputs.size() == 2 ? frame.inputs[1].take_rows(first, rows) : ops::Matrix());
      });
    }};
  }

  void evaluate(Evaluation& call) const override {
    const Values keep = call.optional_input(1);
    std::vector<Index> kept;
    for (Index row = 0; row < call.input(0).rows(); ++row) {
      if (keep.size() == 0 || keep(row, 0) != 0) kept.push_back(row);
    }
    call.result =
        reference::pool(call.input(0)(kept, Eigen::seqN(0, call.input(0).cols())), pooling_);
  }

 private:
  ops::Pooling pooling_;
};

Built make_slice(const Operands& in, const Attributes& attributes) {
  const auto op = std::make_shared<SliceOp>(attributes.size("start", 0), attributes.size("size"));
  in.expect(0, op->start + op->size <= in.features(0).width,
            fmt::format("have features {} to {}", op->start, op->start + op->size - 1));
  return {op, {.width = op->size, .axis = in.any(0).axis}};
}

Built make_concat(const Operands& in, const Attributes& /*attributes*/) {
  Shape shape{.width = 0, .axis = in.any(0).axis};
  for (size_t i = 0; i < in.size(); ++i) {
    in.expect_axis(i, shape.axis);
    shape.width += in.features(i).width;
  }
  return {std::make_shared<ConcatOp>(), shape};
}

Built make_select(const Operands& in, const Attributes& /*attributes*/) {
  const Shape shape{.width = in.features(0).width, .axis = in.integers(1).axis};
  return {std::make_shared<SelectOp>(in.any(0).axis, shape.axis), shape};
}

Built make_pool(const Operands& in, const Attributes& attributes) {
  const Shape& x = in.features(0);
  if (in.size() == 2) in.expect_keep(1, x.axis);
  const auto pooling = ops::Pooling(attributes.choice("mode", pooling_names()));
  return {std::make_shared<PoolOp>(x.axis, pooling), {.width = x.width, .axis = kPooled}};
}

}  // namespace

std::string SliceOp::describe() const { return fmt::format("slice({}:{})", start, start + size); }

Kernel SliceOp::prepare(WeightStore& /*weights*/) const {
  return {[op = *this](const Frame& frame) {
    ops::copy(frame.context, frame.inputs[0].take_columns(op.start, op.size), frame.outputs[0]);
  }};
}

void SliceOp::evaluate(Evaluation& call) const {
  call.result = call.input(0).middleCols(Index(start), Index(size));
}

std::vector<OpKind> layout_kinds() {
  return {{"slice", 1, 1, {{"start"}, {"size"}}, make_slice},
          {"concat", 1, SIZE_MAX, {}, make_concat},
          {"select", 2, 2, {}, make_select},
          {"pool", 1, 2, {text_attribute("mode", "mean")}, make_pool}};
}

}  // namespace fuselet::runtime
