#include "runtime/nodes/attention.h"

#include <fmt/format.h>

#include "runtime/interpreter.h"
#include "runtime/nodes/kinds.h"

namespace fuselet::runtime {
namespace {

using Stage = AttentionOp::Stage;

constexpr std::array kStageNames{"scores", "alibi", "mask", "softmax", "attend", "attention"};

std::span<float> flat(const ops::Matrix& scores) { return {scores.row(0), scores.width}; }

void softmax_of_scores(const Frame& frame, size_t heads, ops::Sequences sequences) {
  size_t first = 0;
  for (const ops::Sequence& sequence : sequences) {
    const auto rows_of = [&](const ops::Matrix& scores) {
      return ops::Matrix(scores.row(0) + first, heads * sequence.queries, sequence.all_keys());
    };
    ops::softmax(frame.context, rows_of(frame.inputs[0]), rows_of(frame.outputs[0]));
    first += ops::score_count(heads, {&sequence, 1});
  }
}

/// The (query, key) pairs that a mask leaves.
double visible_pairs(const ops::Sequence& sequence, const ops::Mask& mask) {
  double pairs = 0;
  for (size_t end = sequence.position + 1; end <= sequence.position + sequence.queries; ++end) {
    const size_t last = mask.causal ? std::min(end, sequence.all_keys()) : sequence.all_keys();
    const size_t first = mask.window != 0 && end > mask.window ? end - mask.window : 0;
    pairs += double(last - std::min(first, last));
  }
  return pairs;
}

void share_heads(AttentionOp& op, const Operands& in, size_t head_dim) {
  op.heads.kv_heads = in.heads(1, head_dim);
  require(op.heads.query_heads % op.heads.kv_heads == 0,
          "{} query heads cannot share {} key or value heads evenly", op.heads.query_heads,
          op.heads.kv_heads);
}

Built make_scores(const Operands& in, const Attributes& attributes) {
  const size_t head_dim = attributes.size("head_dim");
  const Shape shape{ValueKind::scores, in.heads(0, head_dim), in.any(0).axis, in.any(1).axis};
  const auto op = std::make_shared<AttentionOp>(Stage::scores, shape);
  op->heads.key_dim = head_dim;
  share_heads(*op, in, head_dim);
  return {op, shape};
}

Built make_alibi(const Operands& in, const Attributes& attributes) {
  const auto op = std::make_shared<AttentionOp>(Stage::alibi, in.scores(0));
  op->slopes = ops::alibi_slopes(op->scores.width);
  if (attributes.has("slopes")) {
    const std::vector<double> slopes = attributes.numbers("slopes", op->slopes.size(), "head");
    op->slopes.assign(slopes.begin(), slopes.end());
  }
  return {op, op->scores};
}

Built make_mask(const Operands& in, const Attributes& attributes) {
  const auto op = std::make_shared<AttentionOp>(Stage::mask, in.scores(0));
  op->mask = {attributes.flag("causal"), attributes.has("window") ? attributes.size("window") : 0};
  op->has_keep = in.size() == 2;
  if (op->has_keep) in.expect_keep(1, op->scores.key_axis);
  return {op, op->scores};
}

Built make_softmax(const Operands& in, const Attributes& /*attributes*/) {
  return {std::make_shared<AttentionOp>(Stage::softmax, in.floats(0)), in.any(0)};
}

Built make_attend(const Operands& in, const Attributes& attributes) {
  const auto op = std::make_shared<AttentionOp>(Stage::attend, in.scores(0));
  op->heads.value_dim = attributes.size("head_dim");
  share_heads(*op, in, op->heads.value_dim);
  in.expect_axis(1, op->scores.key_axis);
  return {op, {.width = op->scores.width * op->heads.value_dim, .axis = op->scores.axis}};
}

}  // namespace

std::string AttentionOp::describe() const {
  std::vector<std::string> parts;
  if (const size_t dim = std::max(heads.key_dim, heads.value_dim); dim != 0) {
    parts.push_back(fmt::format("{}/{}x{}", heads.query_heads, heads.kv_heads, dim));
  }
  if (softcap != 0) parts.push_back(fmt::format("cap {}", softcap));
  if (stage == Stage::whole && !slopes.empty()) parts.emplace_back("alibi");
  if (mask.causal) parts.emplace_back("causal");
  if (mask.window != 0) parts.push_back(fmt::format("window {}", mask.window));
  if (has_keep) parts.emplace_back("keep");
  const std::string name = kStageNames[size_t(stage)];
  return parts.empty() ? name : fmt::format("{}({})", name, fmt::join(parts, " "));
}

OpClass AttentionOp::op_class() const {
  return scores.is_scores() ? OpClass::attention : OpClass::norm;
}

Cost AttentionOp::cost(const Batch& batch) const {
  const auto depth = double(heads.key_dim + heads.value_dim);
  if (depth == 0) return {double(batch.elements(scores)) * (stage == Stage::softmax ? 4 : 1)};
  Cost cost;
  for (size_t i = 0; i < batch.size(); ++i) {
    const ops::Sequence sequence = batch.for_attention(i, scores.axis, scores.key_axis);
    cost.flops += 2 * depth * double(heads.query_heads) * visible_pairs(sequence, mask);
    const size_t past = std::min(sequence.past_keys(), mask.window != 0 ? mask.window : SIZE_MAX);
    cost.cache_bytes += depth * double(past * heads.kv_heads * sizeof(float));
  }
  return cost;
}

void AttentionOp::run(const Frame& frame) const {
  const ops::Context& context = frame.context;
  const auto& in = frame.inputs;
  const ops::Matrix& y = frame.outputs[0];
  if (!scores.is_scores()) return ops::softmax(context, in[0], y);

  const std::span<ops::Sequence> sequences = frame.sequences;
  for (size_t i = 0; i < sequences.size(); ++i) {
    sequences[i] = frame.batch.for_attention(i, scores.axis, scores.key_axis,
                                             remembers() ? frame.cache_slot : 0);
  }
  const ops::Matrix keep = has_keep ? in.back() : ops::Matrix();
  switch (stage) {
    case Stage::scores:
      return ops::scores(context, in[0], in[1], heads, sequences, flat(y), frame.workspace);
    case Stage::alibi:
    case Stage::mask:
      return ops::mask_scores(context, flat(in[0]), settings(), keep, sequences, flat(y),
                              frame.workspace);
    case Stage::softmax: return softmax_of_scores(frame, heads.query_heads, sequences);
    case Stage::attend:
      return ops::attend(context, flat(in[0]), in[1], heads, sequences, y, frame.workspace);
    case Stage::whole:
      return ops::attention(context, {in[0], in[1], in[2], keep}, settings(), sequences, y,
                            frame.workspace);
  }
}

Kernel AttentionOp::prepare(WeightStore& weights) const {
  AttentionOp op = *this;
  op.heads.narrow = stage == Stage::whole && weights.is_quantized();
  Kernel kernel{[op](const Frame& frame) { op.run(frame); }};
  kernel.precision = op.heads.narrow ? Precision::int16 : Precision::float32;
  if (stage == Stage::softmax) return kernel;
  kernel.workspace = [heads = op.heads, shape = scores](const ops::Context& context,
                                                        const Extent& extent) {
    return ops::attention_workspace(context, heads,
                                    extent.for_attention(shape.axis, shape.key_axis));
  };
  return kernel;
}

void AttentionOp::evaluate(Evaluation& call) const {
  const Values& x = call.input(0);
  switch (stage) {
    case Stage::scores: call.result = reference::scores(x, call.input(1), heads); break;
    case Stage::alibi:
    case Stage::mask:
      call.result = reference::mask_scores(x, settings(), call.optional_input(1));
      break;
    case Stage::softmax: call.result = reference::softmax(x); break;
    case Stage::attend: call.result = reference::attend(x, call.input(1), heads); break;
    case Stage::whole: fail("fused attention has no reference of its own");
  }
}

std::optional<Future> AttentionOp::future(std::span<const Future> inputs) const {
  if (!scores.is_scores() || scores.key_axis != kTokens) return Future::unmasked;
  if (scores.axis != kTokens) return std::nullopt;
  const auto only_if = [](bool holds, Future future) {
    return holds ? std::optional(future) : std::nullopt;
  };
  const Future kept = inputs[0] == Future::minus_infinity ? inputs[0] : Future::unmasked;
  switch (stage) {
    case Stage::scores: return Future::unmasked;
    case Stage::alibi: return kept;
    case Stage::mask: return mask.causal ? Future::minus_infinity : kept;
    case Stage::softmax: return only_if(inputs[0] == Future::minus_infinity, Future::zero);
    case Stage::attend: return only_if(inputs[0] == Future::zero, Future::unmasked);
    case Stage::whole: break;
  }
  return only_if(mask.causal, Future::unmasked);
}

std::vector<OpKind> attention_kinds() {
  return {{"scores", 2, 2, {{"head_dim"}}, make_scores},
          {"alibi", 1, 1, {{"slopes", nullptr}}, make_alibi},
          {"mask", 1, 2, {{"causal", false}, {"window", nullptr}}, make_mask},
          {"softmax", 1, 1, {}, make_softmax},
          {"attend", 2, 2, {{"head_dim"}}, make_attend}};
}

}  // namespace fuselet::runtime
