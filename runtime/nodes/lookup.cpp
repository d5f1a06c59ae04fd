// Ops on integers: positions, and look-ups in a table.
#include "runtime/interpreter.h"
#include "runtime/nodes/kinds.h"

namespace fuselet::runtime {
namespace {

class EmbeddingOp final : public Op {
 public:
  explicit EmbeddingOp(WeightRef table) : table_(std::move(table)) {}
  std::string describe() const override { return fmt::format("embedding({})", table_.outputs); }
  std::vector<WeightRef> weights() const override { return {table_}; }

  // The table is packed like a linear's weight, so a head that is tied to it needs no second copy.
  Kernel prepare(WeightStore& weights) const override {
    return {[table = &weights.packed(table_)](const Frame& frame) {
      const ops::Matrix& ids = frame.inputs[0];
      ops::gather(frame.context, *table, {ids.row<int32_t>(0), ids.rows}, frame.outputs[0]);
    }};
  }

  void evaluate(Evaluation& call) const override {
    const Values& ids = call.input(0);
    const Values table = call.weight(table_);
    require((ids >= 0 && ids < double(table.rows())).all(), "an id is outside the table");
    call.result = table(ids.col(0).cast<int>(), Eigen::seqN(0, table.cols()));
  }

 private:
  WeightRef table_;
};

class PositionsOp final : public Op {
 public:
  PositionsOp(Axis axis, size_t offset, std::optional<size_t> padding_id)
      : axis_(axis), offset_(offset), padding_id_(padding_id) {}
  std::string describe() const override { return "positions"; }
  bool mixes_rows() const override { return padding_id_.has_value(); }

  // How much padding came in earlier steps is not remembered.
  std::optional<Future> future(std::span<const Future> /*inputs*/) const override {
    return padding_id_ && axis_ == kTokens ? std::nullopt : std::optional(Future::unmasked);
  }

  Kernel prepare(WeightStore& /*weights*/) const override {
    return {[op = *this](const Frame& frame) {
      frame.batch.for_each(op.axis_, [&](size_t sequence, size_t first, size_t rows) {
        op.count(
            frame.batch.position(op.axis_, sequence), rows,
            [&](size_t row) { return *frame.inputs[0].row<int32_t>(first + row); },
            frame.outputs[0].row<int32_t>(first));
      });
    }};
  }

  void evaluate(Evaluation& call) const override {
    call.result.resize(call.input(0).rows(), 1);
    count(
        0, call.result.rows(), [&](size_t row) { return call.input(0)(Eigen::Index(row), 0); },
        call.result.data());
  }

 private:
  template <class IdAt, class T>
  void count(size_t position, size_t rows, const IdAt& id_at, T* positions) const {
    for (size_t row = 0; row < rows; ++row) {
      const bool padding = padding_id_ && id_at(row) == T(*padding_id_);
      positions[row] = T(padding ? *padding_id_ : offset_ + position++);
    }
  }

  Axis axis_;
  size_t offset_;
  std::optional<size_t> padding_id_;
};

Built make_embedding(const Operands& in, const Attributes& attributes) {
  const WeightRef table{.name = attributes.text("weight"),
                        .outputs = attributes.size("rows"),
                        .inputs = attributes.size("out")};
  return {std::make_shared<EmbeddingOp>(table),
          {.width = table.inputs, .axis = in.integers(0).axis}};
}

Built make_positions(const Operands& in, const Attributes& attributes) {
  std::optional<size_t> padding_id;
  if (attributes.has("padding_id")) padding_id = attributes.size("padding_id", 0);
  in.expect(0, !in.any(0).is_scores(), "not be scores");
  const Axis axis = (padding_id ? in.integers(0) : in.any(0)).axis;
  return {std::make_shared<PositionsOp>(axis, attributes.size("offset", 0), padding_id),
          {.kind = ValueKind::integers, .axis = axis}};
}

}  // namespace

std::vector<OpKind> lookup_kinds() {
  return {{"embedding", 1, 1, {weight_attribute("weight"), {"rows"}, {"out"}}, make_embedding},
          {"positions", 1, 1, {{"offset", 0}, {"padding_id", nullptr}}, make_positions}};
}

}  // namespace fuselet::runtime
