// The operators that are bound by bandwidth. Names end in ROWSxWIDTH.
#include <fmt/format.h>

#include "bench/kernels/case.h"
#include "bench/kernels/rivals.h"

namespace fuselet::kernel_bench {
namespace {

using ops::Context;

struct RowSize {
  size_t rows;
  size_t width;
};
/// With awkward widths beside the round ones, where a cliff would show.
constexpr auto kSweep = std::to_array<RowSize>({{1, 576},
                                                {16, 576},
                                                {512, 576},
                                                {512, 577},
                                                {4096, 64},
                                                {1024, 1024},
                                                {128, 4096},
                                                {128, 4099},
                                                {256, 4096},
                                                {128, 8192},
                                                {1, 32768}});
constexpr auto kFew = std::to_array<RowSize>({{16, 576}, {128, 4096}, {128, 4099}});

struct RowData {
  Values x;
  Values other;
  Values y;
  Values gain;

  RowData(RowSize size, DType dtype)
      : x(size.rows, size.width, dtype, 4),
        other(size.rows, size.width, dtype),
        y(size.rows, size.width, dtype),
        gain(2, size.width) {}

  ops::Norm norm(bool centred) const {
    return {.centred = centred,
            .gain = gain.flat().first(x->width),
            .bias = gain.flat().last(centred ? x->width : 0)};
  }
};
using RowCall = std::function<void(const Context&, const RowData&)>;

struct RowOperator {
  std::string name;
  RowCall call;
  /// How many matrices of the input's size it reads or writes.
  double matrices = 2;
  std::string rival;
  RowCall rival_call;
};

void add(Cases& cases, const RowOperator& op, std::span<const RowSize> sizes,
         DType dtype = DType::f32) {
  for (const RowSize size : sizes) {
    const auto prepare = [=] {
      const auto bind = [data = RowData(size, dtype)](const RowCall& call) -> Run {
        return [=](const Context& context) { call(context, data); };
      };
      return Runs{bind(op.call), bind(op.rival_call)};
    };
    cases.push_back(
        {.name = fmt::format("{}/{}/{}x{}", op.name, name_of(dtype), size.rows, size.width),
         .bytes = op.matrices * double(size.rows * size.width * size_of(dtype)),
         .prepare = prepare,
         .rival = dtype == DType::f32 ? op.rival : ""});
  }
}

RowCall norm_call(bool centred) {
  return [=](const Context& context, const RowData& data) {
    ops::normalize(context, data.x, data.norm(centred), data.y);
  };
}

RowOperator unary(std::string name, ops::Function function) {
  return {std::move(name), [=](const Context& context, const RowData& data) {
            ops::apply(context, data.x, {function, 30}, data.y);
          }};
}

RowOperator binary(std::string name, ops::Binary kind) {
  return {std::move(name),
          [=](const Context& context, const RowData& data) {
            ops::combine(context, data.x, kind, data.other, data.y);
          },
          3};
}

/// The result's memory, seen as another matrix.
ops::Matrix reshaped(const Values& y, DType dtype, size_t rows, size_t width) {
  return {y->data, dtype, rows, width, width};
}

void add_reductions(Cases& cases) {
  const auto softmax = [](const Context& context, const RowData& data) {
    ops::softmax(context, data.x, data.y);
  };
  const auto scalar = [](const Context& context, const RowData& data) {
    scalar_softmax(context, data.x, data.y);
  };
  const auto three_passes = [](const Context& context, const RowData& data) {
    three_pass_layer_norm(context, data.x, data.norm(true), data.y);
  };
  for (const RowOperator& op :
       {RowOperator{"layer_norm", norm_call(true), 2, "three_passes", three_passes},
        RowOperator{"rms_norm", norm_call(false), 2, "layer_norm", norm_call(true)},
        RowOperator{"softmax", softmax, 2, "scalar_expf", scalar}}) {
    add(cases, op, kSweep);
    for (const DType dtype : {DType::bf16, DType::f16}) add(cases, op, kFew, dtype);
  }
  const auto mean = [](const Context& /*context*/, const RowData& data) {
    ops::pool(data.x, ops::Pooling::mean, data.y->take_rows(0, 1));
  };
  add(cases, {"mean_pool", mean, 1}, kFew);
}

void add_elementwise(Cases& cases) {
  using enum ops::Function;
  for (const RowOperator& op : {unary("silu", silu), binary("add", ops::Binary::add)}) {
    for (const DType dtype : {DType::f32, DType::bf16, DType::f16}) add(cases, op, kFew, dtype);
  }
  for (const RowOperator& op :
       {binary("multiply", ops::Binary::multiply), unary("scale", scale), unary("relu", relu),
        unary("softcap", softcap), unary("gelu", gelu), unary("gelu_tanh", gelu_tanh),
        unary("sigmoid", sigmoid), unary("tanh", tanh), unary("exp", exp), unary("erf", erf),
        unary("rsqrt", rsqrt)}) {
    add(cases, op, kFew);
  }
}

void add_layouts(Cases& cases) {
  const auto transpose = [](const Context& context, const RowData& data) {
    ops::transpose(context, data.x, reshaped(data.y, data.x->dtype, data.x->width, data.x->rows));
  };
  for (const DType dtype : {DType::f32, DType::bf16}) {
    add(cases, {"transpose", transpose}, kFew, dtype);
  }
  for (const DType half : {DType::bf16, DType::f16}) {
    const auto narrow = [=](const Context& context, const RowData& data) {
      ops::copy(context, data.x, reshaped(data.y, half, data.x->rows, data.x->width));
    };
    add(cases, {fmt::format("to_{}", name_of(half)), narrow, 1.5}, kFew);
    const auto widen = [=](const Context& context, const RowData& data) {
      ops::copy(context, reshaped(data.x, half, data.x->rows, data.x->width), data.y);
    };
    add(cases, {fmt::format("from_{}", name_of(half)), widen, 1.5}, kFew);
  }
}

void add_rope(Cases& cases, std::string_view name, ops::Pairs pairs, RowSize size,
              size_t head_dim) {
  const auto prepare = [=] {
    const ops::Rotations rotations(ops::rope_frequencies(head_dim, 10'000), pairs);
    const Values angles(size.rows, rotations.width());
    rotations.fill(0, angles);
    return Runs{[=, data = RowData(size, DType::f32)](const Context& context) {
      ops::rope(context, data.x, {head_dim, head_dim, pairs, angles}, data.y);
    }};
  };
  cases.push_back({.name = fmt::format("{}/head{}/{}x{}", name, head_dim, size.rows, size.width),
                   .bytes = double(2 * size.rows * size.width * sizeof(float)),
                   .prepare = prepare});
}

}  // namespace

void add_row_cases(Cases& cases) {
  add_reductions(cases);
  add_elementwise(cases);
  add_layouts(cases);
  add_rope(cases, "rope", ops::Pairs::half, {16, 576}, 64);
  for (const size_t head_dim : {24, 40, 64, 80, 128, 256}) {
    add_rope(cases, "rope", ops::Pairs::half, {512, 8 * head_dim}, head_dim);
    add_rope(cases, "rope_adjacent", ops::Pairs::adjacent, {512, 8 * head_dim}, head_dim);
  }
}

}  // namespace fuselet::kernel_bench
