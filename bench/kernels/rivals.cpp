#include "bench/kernels/rivals.h"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>

#include "ops/support.h"

namespace fuselet::kernel_bench {
namespace {

template <class Body>
void for_each_row(const ops::Context& context, ops::ConstMatrix x, ops::Matrix y, Body body) {
  const size_t parts = std::min(x.rows, context.workers_for(double(x.rows * x.width)));
  context.for_each(parts, parts, [&](size_t part, size_t /*worker*/) {
    const Share share(x.rows, parts, part);
    for (size_t i = share.first; i < share.first + share.count; ++i) body(x.row(i), y.row(i));
  });
}

using RowMajor = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

template <class Mapped, class Void>
auto mapped(const ops::BasicMatrix<Void>& matrix) {
  return Eigen::Map<Mapped, Eigen::Unaligned, Eigen::OuterStride<>>(
      matrix.row(0), Eigen::Index(matrix.rows), Eigen::Index(matrix.width),
      Eigen::OuterStride<>(Eigen::Index(matrix.stride)));
}

}  // namespace

void three_pass_layer_norm(const ops::Context& context, ops::ConstMatrix x, const ops::Norm& norm,
                           ops::Matrix y) {
  const size_t width = x.width;
  for_each_row(context, x, y, [&](const float* in, float* out) {
    float sum = 0;
    for (size_t i = 0; i < width; ++i) sum += in[i];
    const float mean = sum / float(width);
    float squares = 0;
    for (size_t i = 0; i < width; ++i) squares += (in[i] - mean) * (in[i] - mean);
    const float scale = 1 / std::sqrt(squares / float(width) + norm.eps);
    for (size_t i = 0; i < width; ++i) {
      out[i] = (in[i] - mean) * scale * norm.gain[i] + norm.bias[i];
    }
  });
}

void scalar_softmax(const ops::Context& context, ops::ConstMatrix x, ops::Matrix y) {
  const size_t width = x.width;
  for_each_row(context, x, y, [&](const float* in, float* out) {
    const float largest = *std::max_element(in, in + width);
    float sum = 0;
    for (size_t i = 0; i < width; ++i) {
      out[i] = std::exp(in[i] - largest);
      sum += out[i];
    }
    const float scale = 1 / sum;
    for (size_t i = 0; i < width; ++i) out[i] *= scale;
  });
}

void eigen_linear(const ops::Context& context, ops::ConstMatrix x, ops::ConstMatrix weight,
                  ops::Matrix y) {
  const size_t parts = context.threads();
  context.for_each(parts, parts, [&](size_t part, size_t /*worker*/) {
    const Share share(weight.rows, parts, part);
    mapped<RowMajor>(y.take_columns(share.first, share.count)).noalias() =
        mapped<const RowMajor>(x) *
        mapped<const RowMajor>(weight.take_rows(share.first, share.count)).transpose();
  });
}

}  // namespace fuselet::kernel_bench
