#include "runtime/nodes/steps.h"

#include <algorithm>

#include "ops/checks.h"
#include "runtime/interpreter.h"
#include "runtime/nodes/kinds.h"

namespace fuselet::runtime {
namespace {

Built make(StepSpec step, const Shape& shape) {
  return {std::make_shared<StepOp>(std::move(step), shape), shape};
}

Built make_norm(const Operands& in, const Attributes& attributes, bool centred) {
  const Shape& x = in.features(0);
  NormSpec norm{.centred = centred, .eps = float(attributes.number("eps")), .group = x.width};
  require(norm.eps >= 0, "eps is {}, but must not be negative", norm.eps);
  if (attributes.has("group")) norm.group = attributes.size("group");
  in.expect(0, x.width % norm.group == 0, fmt::format("hold whole groups of {}", norm.group));
  norm.gain = attributes.vector("weight", WeightRole::gain, norm.group);
  if (centred) {
    norm.bias = attributes.vector("bias", WeightRole::bias, norm.group);
  } else if (const double offset = attributes.number("weight_offset"); offset != 0) {
    require(norm.gain.has_value(), "weight_offset needs a weight");
    norm.gain->offset = offset;
  }
  return make(norm, x);
}

OpKind binary_kind(std::string_view name, ops::Binary binary) {
  return {name, 2, 2, {}, [binary](const Operands& in, const Attributes&) {
            if (in.floats(0) != in.floats(1)) {
              fail("{} and {}, but their shapes must be equal", in.text(0), in.text(1));
            }
            return make(CombineSpec{binary}, in.any(0));
          }};
}

OpKind unary_kind(const ops::FunctionDefinition& definition) {
  const auto build = [&definition](const Operands& in, const Attributes& attributes) {
    ops::Unary unary{definition.function};
    if (!definition.parameter.empty()) {
      unary.parameter = float(attributes.number(definition.parameter));
    }
    ops::check_unary(unary);
    return make(unary, in.floats(0));
  };
  OpKind kind{definition.name, 1, 1, {}, build};
  if (!definition.parameter.empty()) kind.attributes.push_back({definition.parameter});
  return kind;
}

Values evaluate_norm(const NormSpec& norm, const Evaluation& call) {
  Values y = reference::normalize(call.input(0),
                                  {.centred = norm.centred, .eps = norm.eps, .group = norm.group});
  const auto apply = [&](const std::optional<WeightRef>& weight, ops::Binary binary) {
    if (!weight) return;
    const Values row = call.weight(*weight).replicate(1, y.cols() / Eigen::Index(norm.group));
    y = reference::combine(y, binary, row);
  };
  apply(norm.gain, ops::Binary::multiply);
  apply(norm.bias, ops::Binary::add);
  return y;
}

}  // namespace

std::string describe(const StepSpec& step) {
  const Overloaded text{
      [](const BiasSpec&) -> std::string { return "bias"; },
      [](const ops::Unary& unary) {
        const ops::FunctionDefinition& definition = ops::definition_of(unary.function);
        if (definition.parameter.empty()) return std::string(definition.name);
        return fmt::format("{}({:.4g})", definition.name, unary.parameter);
      },
      [](const CombineSpec& combine) -> std::string {
        return combine.binary == ops::Binary::add ? "add" : "mul";
      },
      [](const ops::Gate&) -> std::string { return "gate"; },
      [](const RopeSpec&) -> std::string { return "rope"; },
      [](const NormSpec& norm) -> std::string { return norm.centred ? "layer_norm" : "rms_norm"; }};
  return std::visit(text, step);
}

void list_weights(const StepSpec& step, std::vector<WeightRef>& weights) {
  if (const auto* bias = std::get_if<BiasSpec>(&step)) weights.push_back(bias->weight);
  if (const auto* norm = std::get_if<NormSpec>(&step)) {
    if (norm->gain) weights.push_back(*norm->gain);
    if (norm->bias) weights.push_back(*norm->bias);
  }
}

void PreparedSteps::add(const StepSpec& step, WeightStore& weights) {
  size_t source = 0;
  const Overloaded prepare{
      [&](const BiasSpec& bias) -> ops::Step { return ops::Bias{weights.vector(bias.weight)}; },
      [&](const CombineSpec& combine) -> ops::Step {
        source = combine.operand;
        return ops::Combine{combine.binary};
      },
      [&](const RopeSpec& rope) -> ops::Step {
        source = ropes_.size();
        ropes_.push_back({rope, axis_});
        return ops::Rope{rope.head_dim, 2 * rope.frequencies.size(), rope.pairs};
      },
      [&](const NormSpec& norm) -> ops::Step {
        return ops::Norm{norm.centred, norm.eps, weights.vector(norm.gain),
                         weights.vector(norm.bias), norm.group};
      },
      [](const auto& ready) -> ops::Step { return ready; }};
  steps_.push_back(std::visit(prepare, step));
  sources_.push_back(source);
}

std::pmr::vector<ops::Step> PreparedSteps::bind(const Frame& frame) const {
  std::pmr::vector<ops::Step> steps(steps_.begin(), steps_.end(), frame.descriptors);
  for (size_t i = 0; i < steps.size(); ++i) {
    if (auto* step = std::get_if<ops::Combine>(&steps[i]))
      step->operand = frame.inputs[sources_[i]];
    if (auto* step = std::get_if<ops::Rope>(&steps[i])) step->angles = frame.angles[sources_[i]];
  }
  return steps;
}

OpClass StepOp::op_class() const {
  if (shape.is_scores()) return OpClass::attention;
  return std::holds_alternative<NormSpec>(step) ? OpClass::norm : OpClass::elementwise;
}

Cost StepOp::cost(const Batch& batch) const {
  const bool compound =
      std::holds_alternative<NormSpec>(step) || std::holds_alternative<RopeSpec>(step);
  return {double(batch.elements(shape)) * (compound ? 4 : 1)};
}

std::vector<WeightRef> StepOp::weights() const {
  std::vector<WeightRef> weights;
  list_weights(step, weights);
  return weights;
}

Kernel StepOp::prepare(WeightStore& weights) const {
  const auto steps = std::make_shared<PreparedSteps>(shape.axis);
  steps->add(step, weights);
  const auto run = [steps](const Frame& frame) {
    const ops::Context& context = frame.context;
    const ops::Matrix& x = frame.inputs[0];
    const ops::Matrix& y = frame.outputs[0];
    const Overloaded alone{
        [&](const ops::Unary& unary) { ops::apply(context, x, unary, y); },
        [&](const ops::Combine& step) { ops::combine(context, x, step.binary, step.operand, y); },
        [&](const ops::Rope& rope) { ops::rope(context, x, rope, y); },
        [&](const ops::Norm& norm) { ops::normalize(context, x, norm, y); },
        [](const auto&) { fail("this step runs only in an epilogue"); }};
    std::visit(alone, steps->bind(frame)[0]);
  };
  return {.run = run, .ropes = steps->ropes()};
}

void StepOp::evaluate(Evaluation& call) const {
  const Values& x = call.input(0);
  const Overloaded evaluate{
      [&](const ops::Unary& unary) { return reference::apply(x, unary); },
      [&](const CombineSpec& combine) {
        return reference::combine(x, combine.binary, call.input(1));
      },
      [&](const RopeSpec& rope) {
        return reference::rope(x, rope.head_dim, rope.pairs,
                               rope.is_long(x.rows()) ? rope.long_frequencies : rope.frequencies,
                               rope.amplitude);
      },
      [&](const NormSpec& norm) { return evaluate_norm(norm, call); },
      [](const auto&) -> Values { fail("this step runs only in an epilogue"); }};
  call.result = std::visit(evaluate, step);
}

size_t StepOp::switch_length() const {
  const auto* rope = std::get_if<RopeSpec>(&step);
  return rope != nullptr && shape.axis == kTokens ? rope->short_length : 0;
}

std::optional<Future> StepOp::future(std::span<const Future> inputs) const {
  const auto count = [&](Future future) { return std::ranges::count(inputs, future); };
  if (const auto* combine = std::get_if<CombineSpec>(&step)) {
    if (combine->binary == ops::Binary::multiply) {
      return count(Future::zero) > 0 && count(Future::minus_infinity) == 0 ? Future::zero
                                                                           : Future::unmasked;
    }
    if (count(Future::minus_infinity) > 0) return Future::minus_infinity;
    return count(Future::zero) == 2 ? Future::zero : Future::unmasked;
  }
  const auto* unary = std::get_if<ops::Unary>(&step);
  if (unary == nullptr || inputs[0] == Future::unmasked) return Future::unmasked;
  const double result = reference::apply(inputs[0] == Future::zero ? 0 : -HUGE_VAL, *unary);
  return result == 0           ? Future::zero
         : result == -HUGE_VAL ? Future::minus_infinity
                               : Future::unmasked;
}

std::vector<OpKind> step_kinds() {
  const AttributeSpec weight = weight_attribute("weight", nullptr);
  std::vector<OpKind> kinds{
      {"rms_norm",
       1,
       1,
       {weight, {"eps", 1e-5}, {"weight_offset", 0}, {"group", nullptr}},
       [](const Operands& in, const Attributes& given) { return make_norm(in, given, false); }},
      {"layer_norm",
       1,
       1,
       {weight, weight_attribute("bias", nullptr), {"eps", 1e-5}, {"group", nullptr}},
       [](const Operands& in, const Attributes& given) { return make_norm(in, given, true); }},
      {"rope",
       1,
       1,
       {{"head_dim"},
        {"theta", 10000},
        text_attribute("pairs", "half"),
        {"rotary_dim", nullptr},
        {"scaling", nullptr}},
       [](const Operands& in, const Attributes& given) {
         in.heads(0, given.size("head_dim"));
         return make(RopeSpec::from(given), in.any(0));
       }},
      binary_kind("add", ops::Binary::add),
      binary_kind("mul", ops::Binary::multiply),
  };
  std::ranges::transform(ops::kFunctionDefinitions, std::back_inserter(kinds), unary_kind);
  return kinds;
}

}  // namespace fuselet::runtime
