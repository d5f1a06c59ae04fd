// Products with weights. Names end in TOKENSxINPUTSxOUTPUTS.
#include <fmt/format.h>

#include <cmath>

#include "bench/kernels/case.h"
#include "bench/kernels/rivals.h"

namespace fuselet::kernel_bench {
namespace {

using ops::Context;

struct LinearSize {
  size_t tokens;
  size_t inputs;
  size_t outputs;
};

struct WeightType {
  std::string_view name;
  double bits;
  DType source;
  std::optional<ops::Format> quantize;
};
constexpr WeightType kFloat32{"f32", 32, DType::f32};
constexpr std::array kWeightTypes{kFloat32,
                                  WeightType{"bf16", 16, DType::bf16},
                                  WeightType{"f16", 16, DType::f16},
                                  WeightType{"q8", 8.5, DType::bf16, ops::Format::q8},
                                  WeightType{"q6", 6.5, DType::bf16, ops::Format::q6},
                                  WeightType{"q4", 4.5, DType::bf16, ops::Format::q4}};

ops::PackedWeight pack(const Context& context, const Values& source, const WeightType& type) {
  return {context, source, {.quantize = type.quantize}};
}

struct LinearData {
  Values x;
  Values source;
  ops::PackedWeight weight;
  Values y;
  Values gain;
  Values normalized;
  Values other;
  Scratch scratch;

  LinearData(LinearSize size, const WeightType& type)
      : x(size.tokens, size.inputs),
        source(size.outputs, size.inputs, type.source, 1 / std::sqrt(float(size.inputs))),
        weight(pack(Context(), source, type)),
        y(size.tokens, size.outputs),
        gain(1, size.inputs),
        normalized(size.tokens, size.inputs),
        other(size.tokens, size.outputs) {}

  ops::Norm norm() const { return {.gain = gain.flat()}; }

  void project(const Context& context, const Values& input, std::span<const ops::Step> steps = {},
               const std::optional<ops::Norm>& prologue = {}) {
    const ops::Segment segment{.projection = {&weight, steps}, .y = y};
    const ops::Linear linear{.norm = prologue, .segments = {&segment, 1}};
    ops::linear(context, input, linear, scratch(ops::linear_workspace(context, x->rows, linear)));
  }
};
using LinearCall = void (*)(const Context&, LinearData&);

struct LinearOperator {
  std::string_view name;
  LinearCall call;
  std::string_view rival;
  LinearCall rival_call;
};

constexpr LinearOperator kLinear{
    "linear", [](const Context& context, LinearData& data) { data.project(context, data.x); },
    "eigen",
    [](const Context& context, LinearData& data) {
      eigen_linear(context, data.x, data.source, data.y);
    }};

constexpr LinearOperator kNormIntoLinear{"norm_into_linear",
                                         [](const Context& context, LinearData& data) {
                                           data.project(context, data.x, {}, data.norm());
                                         },
                                         "apart",
                                         [](const Context& context, LinearData& data) {
                                           ops::normalize(context, data.x, data.norm(),
                                                          data.normalized);
                                           data.project(context, data.normalized);
                                         }};

constexpr LinearOperator kEpilogue{
    "linear_gelu_add",
    [](const Context& context, LinearData& data) {
      const std::array<ops::Step, 2> steps{ops::Unary{ops::Function::gelu},
                                           ops::Combine{ops::Binary::add, data.other}};
      data.project(context, data.x, steps);
    },
    "apart",
    [](const Context& context, LinearData& data) {
      data.project(context, data.x);
      ops::apply(context, data.y, {ops::Function::gelu}, data.y);
      ops::combine(context, data.y, ops::Binary::add, data.other, data.y);
    }};

void add(Cases& cases, const LinearOperator& op, LinearSize size,
         const WeightType& type = kFloat32) {
  const auto prepare = [=] {
    const auto data = std::make_shared<LinearData>(size, type);
    return Runs{[=](const Context& context) { op.call(context, *data); },
                [=](const Context& context) { op.rival_call(context, *data); }};
  };
  const auto weights = double(size.inputs * size.outputs);
  const auto activations = double(size.tokens * (size.inputs + size.outputs));
  cases.push_back({.name = fmt::format("{}/{}/{}x{}x{}", op.name, type.name, size.tokens,
                                       size.inputs, size.outputs),
                   .flops = 2 * double(size.tokens) * weights,
                   .bytes = weights * type.bits / 8 + activations * sizeof(float),
                   .prepare = prepare,
                   .rival = std::string(type.name == kFloat32.name ? op.rival : ""),
                   .integer_bits = type.quantize ? 8 : 0,
                   .may_pair = true});
}

void add_loading(Cases& cases, const WeightType& type) {
  static constexpr LinearSize kSize{512, 2048, 2048};
  const auto packing = [=] {
    return Runs{[=, source = Values(kSize.outputs, kSize.inputs, type.source)](
                    const Context& context) { pack(context, source, type); }};
  };
  cases.push_back({.name = fmt::format("pack/{}/{}x{}", type.name, kSize.inputs, kSize.outputs),
                   .bytes = double(kSize.inputs * kSize.outputs) *
                            (double(size_of(type.source)) + type.bits / 8),
                   .prepare = packing});
  const auto gathering = [=] {
    std::vector<int32_t> ids(kSize.tokens);
    for (size_t i = 0; i < ids.size(); ++i) ids[i] = int32_t(i * 997 % kSize.outputs);
    return Runs{[=, data = LinearData(kSize, type)](const Context& context) {
      ops::gather(context, data.weight, ids, data.x);
    }};
  };
  cases.push_back({.name = fmt::format("gather/{}/{}x{}", type.name, kSize.tokens, kSize.inputs),
                   .bytes = double(kSize.tokens * kSize.inputs) * (type.bits / 8 + sizeof(float)),
                   .prepare = gathering});
}

}  // namespace

void add_linear_cases(Cases& cases) {
  for (const LinearSize size :
       {LinearSize{16, 576, 576}, LinearSize{512, 512, 512}, LinearSize{512, 577, 577},
        LinearSize{128, 4096, 4096}, LinearSize{128, 4099, 4099}, LinearSize{1, 4099, 4099}}) {
    add(cases, kLinear, size);
  }
  for (const WeightType& type : kWeightTypes) {
    for (const size_t tokens : {1, 2, 3, 4, 5, 7, 8, 9, 13, 16, 17, 25, 31, 33, 47, 63, 64, 512}) {
      add(cases, kLinear, {tokens, 576, 1536}, type);
    }
    for (const size_t tokens : {1, 8, 16, 512}) add(cases, kLinear, {tokens, 2048, 8192}, type);
    add_loading(cases, type);
  }
  for (const size_t tokens : {1, 16, 512, 4096}) {
    for (const size_t outputs : {64, 192, 576}) {
      add(cases, kNormIntoLinear, {tokens, 576, outputs});
      add(cases, kNormIntoLinear, {tokens, 4096, outputs});
    }
  }
  add(cases, kNormIntoLinear, {512, 2048, 8192});
  for (const LinearSize size :
       {LinearSize{16, 576, 576}, LinearSize{512, 576, 1536}, LinearSize{4096, 384, 1536}}) {
    add(cases, kEpilogue, size);
  }
}

}  // namespace fuselet::kernel_bench
