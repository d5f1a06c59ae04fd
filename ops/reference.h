// What each operator means, written plainly in float64 on Eigen.
#pragma once

#include <Eigen/Core>

#include "fuselet/ops/attention.h"
#include "fuselet/ops/rope.h"
#include "fuselet/ops/rowwise.h"

namespace fuselet::ops::reference {

using Values = Eigen::Array<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// From any type; a tensor's leading dimensions are folded into rows.
Values widen(const ConstMatrix& x);

/// ‖actual − expected‖ / ‖expected‖. Equal infinities count as no error, and any other value that
/// is not finite as an infinite one.
double relative_error(const Values& actual, const Values& expected);

Values normalize(const Values& x, const Norm& norm);
Values softmax(const Values& x);
double apply(double x, Unary unary);
Values apply(const Values& x, Unary unary);
Values combine(const Values& a, Binary binary, const Values& b);
Values pool(const Values& x, Pooling pooling);
/// `weight` is [out, in].
Values linear(const Values& x, const Values& weight);
/// Row i is at position `first_position + i`.
Values rope(const Values& x, size_t head_dim, Pairs pairs, std::span<const double> frequencies,
            double amplitude = 1, size_t first_position = 0);

// For one sequence, whose scores are [query_heads · queries, keys]. `keep` may be empty.
Values scores(const Values& q, const Values& k, const Heads& heads);
Values mask_scores(Values scores, const Attention& attention, const Values& keep);
Values attend(const Values& weights, const Values& v, const Heads& heads);
Values attention(const Values& q, const Values& k, const Values& v, const Values& keep,
                 const Attention& attention);

}  // namespace fuselet::ops::reference
