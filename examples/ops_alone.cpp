// The operator library without a graph: y = x + gelu(rms_norm(x) · Wᵀ), in one call and in four.
#include <fuselet/ops.h>

#include <algorithm>
#include <cmath>
#include <iostream>

namespace ops = fuselet::ops;

int main() try {
  constexpr size_t kRows = 8;
  constexpr size_t kWidth = 96;
  constexpr size_t kStride = 100;  // rows may be padded
  std::vector<float> input(kRows * kStride);
  std::vector<float> weights(kWidth * kWidth);
  for (size_t i = 0; i < input.size(); ++i) input[i] = std::sin(float(i));
  for (size_t i = 0; i < weights.size(); ++i) weights[i] = std::cos(float(i * i)) / 10;
  const ops::ConstMatrix x(input.data(), kRows, kWidth, kStride);

  const ops::Context context;
  const ops::PackedWeight weight(context, {weights.data(), kWidth, kWidth});

  fuselet::Array fused({kRows, kWidth});
  const ops::Step epilogue[] = {ops::Unary{ops::Function::gelu}, ops::Combine{ops::Binary::add, x}};
  const ops::Segment segments[] = {{.projection = {&weight, epilogue}, .y = fused}};
  const ops::Linear layer{.norm = ops::Norm{.eps = 1e-5F}, .segments = segments};
  const ops::Buffer workspace(ops::linear_workspace(context, kRows, layer));
  ops::linear(context, x, layer, workspace);

  fuselet::Array normal({kRows, kWidth});
  fuselet::Array y({kRows, kWidth});
  const ops::Segment plain[] = {{.projection = {&weight}, .y = y}};
  ops::rms_norm(context, x, {}, 1e-5F, normal);
  ops::linear(context, normal, {.segments = plain}, workspace);
  ops::apply(context, y, {ops::Function::gelu}, y);
  ops::combine(context, y, ops::Binary::add, x, y);

  const bool agree = std::ranges::equal(fused.values, y.values,
                                        [](float a, float b) { return std::abs(a - b) < 1e-5F; });
  std::cout << "on " << context.isa() << ", y starts with " << y.values[0] << ", and the two forms "
            << (agree ? "agree" : "differ") << '\n';
  return agree ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
