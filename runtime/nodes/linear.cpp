#include "runtime/nodes/linear.h"

#include <fmt/format.h>

#include "runtime/interpreter.h"
#include "runtime/nodes/kinds.h"

namespace fuselet::runtime {
namespace {

std::string segment_text(const ProjectionSpec& projection,
                         const std::optional<ProjectionSpec>& gate) {
  std::string text = fmt::format("{}", projection.weight.count);
  for (const StepSpec& step : projection.epilogue) {
    text += " " + runtime::describe(step);
    if (std::holds_alternative<ops::Gate>(step) && gate)
      text += "(" + segment_text(*gate, {}) + ")";
  }
  return text;
}

class PreparedLinear {
 public:
  PreparedLinear(const LinearOp& op, WeightStore& weights)
      : axis_(op.axis), steps_(op.axis), has_norm_(op.norm), writes_norm_(op.writes_norm) {
    if (op.norm) steps_.add(*op.norm, weights);
    const auto prepare = [&](const ProjectionSpec& spec) {
      const Projection projection{&weights.packed(spec.weight), steps_.unbound().size(),
                                  spec.epilogue.size()};
      for (const StepSpec& step : spec.epilogue) steps_.add(step, weights);
      weight_bytes_ += projection.weight->bytes();
      return projection;
    };
    for (const SegmentSpec& segment : op.segments) {
      const Projection gate = segment.gate ? prepare(*segment.gate) : Projection{};
      segments_.emplace_back(prepare(segment.projection), gate);
    }
  }

  const std::vector<RopeUse>& ropes() const { return steps_.ropes(); }
  size_t weight_bytes() const { return weight_bytes_; }
  Precision precision() const {
    if (ops::is_quantized(first_weight()->format())) return Precision::int8;
    return first_weight()->balance(0) != nullptr ? Precision::paired : Precision::float32;
  }
  const ops::PackedWeight* first_weight() const {
    const auto& [projection, gate] = segments_[0];
    return gate.weight != nullptr ? gate.weight : projection.weight;
  }

  size_t workspace(const ops::Context& context, const Extent& extent) const {
    const auto segments = bind(steps_.unbound(), std::pmr::get_default_resource());
    return ops::linear_workspace(context, extent.rows[axis_], {.segments = segments});
  }

  void run(const Frame& frame) const {
    const auto steps = steps_.bind(frame);
    auto segments = bind(steps, frame.descriptors);
    for (size_t i = 0; i < segments.size(); ++i) segments[i].y = frame.outputs[i];
    ops::Linear linear{.segments = segments, .upcoming = frame.upcoming};
    if (has_norm_) linear.norm = std::get<ops::Norm>(steps[0]);
    if (writes_norm_) linear.normalized = frame.outputs.back();
    ops::linear(frame.context, frame.inputs[0], linear, frame.workspace);
  }

 private:
  struct Projection {
    const ops::PackedWeight* weight = nullptr;
    size_t first_step = 0;
    size_t steps = 0;
  };

  std::pmr::vector<ops::Segment> bind(std::span<const ops::Step> steps,
                                      std::pmr::memory_resource* memory) const {
    const auto bound = [&](const Projection& projection) {
      return ops::Projection{projection.weight,
                             steps.subspan(projection.first_step, projection.steps)};
    };
    std::pmr::vector<ops::Segment> segments(memory);
    segments.reserve(segments_.size());
    for (const auto& [projection, gate] : segments_) {
      segments.push_back({.projection = bound(projection), .gate = bound(gate)});
    }
    return segments;
  }

  Axis axis_;
  PreparedSteps steps_;
  bool has_norm_;
  bool writes_norm_;
  std::vector<std::pair<Projection, Projection>> segments_;
  size_t weight_bytes_ = 0;
};

Built make_linear(const Operands& in, const Attributes& attributes) {
  const Shape& x = in.features(0);
  const size_t outputs = attributes.size("out");
  ProjectionSpec projection{.weight = {.name = attributes.text("weight"),
                                       .outputs = outputs,
                                       .inputs = x.width,
                                       .transposed = attributes.flag("transposed")}};
  if (const auto bias = attributes.vector("bias", WeightRole::bias, outputs)) {
    projection.epilogue.emplace_back(BiasSpec{*bias});
  }
  const auto op = std::make_shared<LinearOp>();
  op->axis = x.axis;
  op->segments = {{projection}};
  return {op, {.width = outputs, .axis = x.axis}};
}

}  // namespace

std::vector<const ProjectionSpec*> LinearOp::projections() const {
  std::vector<const ProjectionSpec*> all;
  for (const SegmentSpec& segment : segments) {
    if (segment.gate) all.push_back(&*segment.gate);
    all.push_back(&segment.projection);
  }
  return all;
}

bool LinearOp::is_plain() const {
  const std::vector<StepSpec>& steps = segments[0].projection.epilogue;
  return !norm && segments.size() == 1 &&
         (steps.empty() || (steps.size() == 1 && std::holds_alternative<BiasSpec>(steps[0])));
}

std::string LinearOp::describe() const {
  std::vector<std::string> parts;
  parts.reserve(segments.size());
  for (const SegmentSpec& segment : segments) {
    parts.push_back(segment_text(segment.projection, segment.gate));
  }
  return fmt::format("{}linear({})", norm ? runtime::describe(*norm) + "+" : "",
                     fmt::join(parts, " | "));
}

Cost LinearOp::cost(const Batch& batch) const {
  Cost cost;
  for (const ProjectionSpec* projection : projections()) {
    cost.flops +=
        2 * double(batch.rows(axis) * projection->weight.count * projection->weight.inputs);
  }
  return cost;
}

std::vector<WeightRef> LinearOp::weights() const {
  std::vector<WeightRef> weights;
  if (norm) list_weights(*norm, weights);
  for (const ProjectionSpec* projection : projections()) {
    weights.push_back(projection->weight);
    for (const StepSpec& step : projection->epilogue) list_weights(step, weights);
  }
  return weights;
}

Kernel LinearOp::prepare(WeightStore& weights) const {
  const auto linear = std::make_shared<const PreparedLinear>(*this, weights);
  return {std::bind_front(&PreparedLinear::run, linear),
          std::bind_front(&PreparedLinear::workspace, linear),
          linear->weight_bytes(),
          linear->precision(),
          linear->first_weight(),
          linear->ropes()};
}

void LinearOp::evaluate(Evaluation& call) const {
  require(is_plain(), "a fused linear has no reference of its own");
  const ProjectionSpec& projection = segments[0].projection;
  call.result = reference::linear(call.input(0), call.weight(projection.weight));
  for (const StepSpec& step : projection.epilogue) {
    call.result = reference::combine(call.result, ops::Binary::add,
                                     call.weight(std::get<BiasSpec>(step).weight));
  }
}

std::vector<OpKind> linear_kinds() {
  return {{"linear",
           1,
           1,
           {weight_attribute("weight"),
            {"out"},
            weight_attribute("bias", nullptr),
            {"transposed", false}},
           make_linear}};
}

}  // namespace fuselet::runtime
