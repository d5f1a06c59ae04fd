#include "ops/reference.h"

#include <algorithm>
#include <cmath>

#include "fuselet/ops/layout.h"

namespace fuselet::ops::reference {
namespace {

using Eigen::Index;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

auto head_of(auto& x, size_t head, size_t dim) {
  return x.middleCols(Index(head * dim), Index(dim));
}

}  // namespace

Values widen(const ConstMatrix& x) {
  Values values(x.rows, x.width);
  convert(Context({.threads = 1}), {x.data, x.dtype, {x.rows, x.width}, {x.stride, 1}},
          {values.data(), {x.rows, x.width}});
  return values;
}

double relative_error(const Values& actual, const Values& expected) {
  if (actual.rows() != expected.rows() || actual.cols() != expected.cols()) return kInfinity;
  const double error = (actual == expected).select(0, actual - expected).matrix().norm();
  if (error == 0) return 0;
  const double size = expected.isFinite().select(expected, 0).matrix().norm();
  return std::isfinite(error) ? error / size : kInfinity;
}

Values normalize(const Values& x, const Norm& norm) {
  const Index group = norm.group != 0 ? Index(norm.group) : x.cols();
  Values y = x;
  for (Index start = 0; start < y.size(); start += group) {
    Eigen::Map<Eigen::ArrayXd> values(y.data() + start, group);
    if (norm.centred) values -= values.mean();
    values /= std::sqrt(values.square().mean() + norm.eps);
    for (size_t i = 0; i < norm.gain.size(); ++i) values[Index(i)] *= norm.gain[i];
    for (size_t i = 0; i < norm.bias.size(); ++i) values[Index(i)] += norm.bias[i];
  }
  return y;
}

Values softmax(const Values& x) {
  Values y = Values::Zero(x.rows(), x.cols());
  for (Index row = 0; row < x.rows(); ++row) {
    if ((x.row(row) == -kInfinity).all()) continue;
    // Eigen's own exp does not give 0 for −∞.
    y.row(row) =
        (x.row(row) - x.row(row).maxCoeff()).unaryExpr([](double v) { return std::exp(v); });
    y.row(row) /= y.row(row).sum();
  }
  return y;
}

double apply(double x, Unary unary) {
  static_assert(std::ranges::all_of(kFunctionDefinitions, [](const FunctionDefinition& each) {
    return &definition_of(each.function) == &each;
  }));
  return definition_of(unary.function).exact(x, unary.parameter);
}

Values apply(const Values& x, Unary unary) {
  return x.unaryExpr([unary](double value) { return apply(value, unary); });
}

Values combine(const Values& a, Binary binary, const Values& b) {
  if (b.rows() != a.rows()) return combine(a, binary, b.replicate(a.rows(), 1));
  return binary == Binary::add ? Values(a + b) : Values(a * b);
}

Values pool(const Values& x, Pooling pooling) {
  if (x.rows() == 0) return Values::Zero(1, x.cols());
  switch (pooling) {
    case Pooling::first: return x.topRows(1);
    case Pooling::last: return x.bottomRows(1);
    case Pooling::mean: return x.colwise().mean();
    case Pooling::max: break;
  }
  return x.colwise().maxCoeff();
}

Values linear(const Values& x, const Values& weight) {
  return x.matrix() * weight.matrix().transpose();
}

Values rope(const Values& x, size_t head_dim, Pairs pairs, std::span<const double> frequencies,
            double amplitude, size_t first_position) {
  Values y = x;
  const auto count = Index(frequencies.size());
  for (Index row = 0; row < x.rows(); ++row) {
    for (Index pair = 0; pair < count; ++pair) {
      const double angle = double(first_position + row) * frequencies[pair];
      for (Index head = 0; head < x.cols(); head += Index(head_dim)) {
        const Index a = head + (pairs == Pairs::half ? pair : 2 * pair);
        const Index b = a + (pairs == Pairs::half ? count : 1);
        y(row, a) = amplitude * (x(row, a) * std::cos(angle) - x(row, b) * std::sin(angle));
        y(row, b) = amplitude * (x(row, b) * std::cos(angle) + x(row, a) * std::sin(angle));
      }
    }
  }
  return y;
}

Values scores(const Values& q, const Values& k, const Heads& heads) {
  Values y(Index(heads.query_heads) * q.rows(), k.rows());
  for (size_t head = 0; head < heads.query_heads; ++head) {
    const size_t kv_head = head / (heads.query_heads / heads.kv_heads);
    y.middleRows(Index(head) * q.rows(), q.rows()) =
        linear(head_of(q, head, heads.key_dim), head_of(k, kv_head, heads.key_dim));
  }
  return y;
}

Values mask_scores(Values scores, const Attention& attention, const Values& keep) {
  const Index queries = scores.rows() / Index(attention.heads.query_heads);
  const auto window = Index(attention.mask.window);
  for (Index row = 0; row < scores.rows(); ++row) {
    for (Index key = 0; key < scores.cols(); ++key) {
      const Index back = row % queries - key;
      if (!attention.slopes.empty()) {
        scores(row, key) -= attention.slopes[row / queries] * double(std::abs(back));
      }
      if ((attention.mask.causal && back < 0) || (window != 0 && back >= window) ||
          (keep.size() != 0 && keep(key, 0) == 0)) {
        scores(row, key) = -kInfinity;
      }
    }
  }
  return scores;
}

Values attend(const Values& weights, const Values& v, const Heads& heads) {
  const Index queries = weights.rows() / Index(heads.query_heads);
  Values y = Values::Zero(queries, Index(heads.query_heads * heads.value_dim));
  for (Index row = 0; row < weights.rows(); ++row) {
    const size_t head = row / queries;
    const auto values = head_of(v, head / (heads.query_heads / heads.kv_heads), heads.value_dim);
    for (Index key = 0; key < weights.cols(); ++key) {
      if (weights(row, key) == 0) continue;
      head_of(y, head, heads.value_dim).row(row % queries) += weights(row, key) * values.row(key);
    }
  }
  return y;
}

Values attention(const Values& q, const Values& k, const Values& v, const Values& keep,
                 const Attention& attention) {
  Values s = scores(q, k, attention.heads) * attention.scale;
  if (attention.softcap != 0) s = apply(s, {Function::softcap, attention.softcap});
  return attend(softmax(mask_scores(s, attention, keep)), v, attention.heads);
}

}  // namespace fuselet::ops::reference
