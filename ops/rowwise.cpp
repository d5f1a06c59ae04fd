#include "fuselet/ops/rowwise.h"

#include <Eigen/Core>
#include <cmath>

#include "ops/checks.h"
#include "ops/kernels/table.h"
#include "ops/split.h"

namespace fuselet::ops {
namespace {

/// Returns whether there is anything to do.
bool check_result(std::string_view x_name, const ConstMatrix& x, std::string_view y_name,
                  const ConstMatrix& y) {
  check_floats(x_name, x);
  check_matrix(y_name, y, x.rows, x.width, x.dtype);
  check_same_or_apart(y_name, x, y);
  return x.rows * x.width > 0;
}

/// A long row is cut at points that depend on its width alone, so threads can share one row
/// without changing a bit.
class Spans {
 public:
  static constexpr size_t kLeastSize = 8192;
  static constexpr size_t kMost = 512;

  explicit Spans(size_t width)
      : width_(width), size_(round_up(ceil_div(width, kMost), kLeastSize)) {}

  size_t count() const { return ceil_div(width_, size_); }
  size_t first(size_t span) const { return span * size_; }
  size_t size(size_t span) const { return std::min(size_, width_ - first(span)); }
  template <class M>
  M of(const M& matrix, size_t row, size_t span) const {
    return matrix.block(row, 1, first(span), size(span));
  }

  /// For each row: `measure(row, span)` of every span, `merge` of all those, and then
  /// `finish(row, span, its measure, the merged)`.
  template <class Measure, class Merge, class Finish>
  void reduce_and_finish(const Context& context, size_t rows, double nanoseconds,
                         const Measure& measure, const Merge& merge, const Finish& finish) const {
    using Part = decltype(measure(0, 0));
    const auto one_row = [&](size_t row, const auto& for_spans) {
      std::array<Part, kMost> parts;
      for_spans([&](size_t span) { parts[span] = measure(row, span); });
      const Part whole = merge(std::span(parts.data(), count()));
      for_spans([&](size_t span) { finish(row, span, parts[span], whole); });
    };
    const size_t workers = context.workers_for(double(width_) * nanoseconds / 2);
    if (rows >= 2 * workers || workers == 1) {
      return split_rows(context, rows, double(width_) * nanoseconds, [&](size_t first, size_t n) {
        for (size_t row = first; row < first + n; ++row) {
          one_row(row, [&](const auto& body) {
            for (size_t span = 0; span < count(); ++span) body(span);
          });
        }
      });
    }
    for (size_t row = 0; row < rows; ++row) {
      one_row(row, [&](const auto& body) {
        context.for_each(count(), workers, [&](size_t span, size_t /*worker*/) { body(span); });
      });
    }
  }

 private:
  size_t width_;
  size_t size_;
};

void normalize_long_rows(const Context& context, const ConstMatrix& x, const Norm& norm,
                         const Matrix& y) {
  const RowKernels& kernels = context.kernels().rows;
  const Spans spans(x.width);
  spans.reduce_and_finish(
      context, x.rows, kMathNanoseconds,
      [&](size_t row, size_t span) {
        return kernels.moments(spans.of(x, row, span), norm.centred);
      },
      [&](std::span<const Moments> parts) {
        Moments whole{};
        for (size_t i = 0; i < parts.size(); ++i)
          whole.mean += parts[i].mean * double(spans.size(i));
        whole.mean /= double(x.width);
        for (size_t i = 0; i < parts.size(); ++i) {
          const double delta = parts[i].mean - whole.mean;
          whole.squares += parts[i].squares + delta * delta * double(spans.size(i));
        }
        return whole;
      },
      [&](size_t row, size_t span, const Moments& /*part*/, const Moments& whole) {
        const auto cut = [&](std::span<const float> values) {
          return values.empty() ? values : values.subspan(spans.first(span), spans.size(span));
        };
        const Norm part{norm.centred, norm.eps, cut(norm.gain), cut(norm.bias)};
        kernels.normalize(spans.of(x, row, span), part, spans.of(y, row, span), &whole, x.width);
      });
}

void softmax_long_rows(const Context& context, const ConstMatrix& x, const Matrix& y) {
  const SoftmaxKernels& kernels = context.kernels().softmax;
  const Spans spans(x.width);
  const auto share = [](float max, float greatest) {
    return max == greatest ? 1 : std::exp(max - greatest);
  };
  spans.reduce_and_finish(
      context, x.rows, kMathNanoseconds,
      [&](size_t row, size_t span) {
        return kernels.exponentials(spans.of(x, row, span), spans.of(y, row, span));
      },
      [&](std::span<const Exponentials> parts) {
        const float max = std::ranges::max(parts, {}, &Exponentials::max).max;
        double sum = 0;
        for (const Exponentials& part : parts) sum += part.sum * share(part.max, max);
        return Exponentials{max, float(sum)};
      },
      [&](size_t row, size_t span, const Exponentials& part, const Exponentials& whole) {
        const float factor = whole.sum == 0 ? 0 : share(part.max, whole.max) / whole.sum;
        kernels.finish_softmax(spans.of(x, row, span), part.max, factor, spans.of(y, row, span));
      });
}

}  // namespace

void normalize(const Context& context, ConstMatrix x, const Norm& norm, Matrix y) {
  check_norm(norm, x.width);
  if (!check_result("norm: x", x, "norm: y", y)) return;
  if (x.width > Spans::kLeastSize && (norm.group == 0 || norm.group == x.width)) {
    return normalize_long_rows(context, x, norm, y);
  }
  split_rows(context, x.rows, double(x.width) * kMathNanoseconds, [&](size_t first, size_t count) {
    context.kernels().rows.normalize(x.take_rows(first, count), norm, y.take_rows(first, count),
                                     nullptr, 0);
  });
}

void softmax(const Context& context, ConstMatrix x, Matrix y) {
  if (!check_result("softmax: x", x, "softmax: y", y)) return;
  if (x.width > Spans::kLeastSize) return softmax_long_rows(context, x, y);
  split_rows(context, x.rows, double(x.width) * kMathNanoseconds, [&](size_t first, size_t count) {
    context.kernels().softmax.softmax(x.take_rows(first, count), y.take_rows(first, count));
  });
}

void apply(const Context& context, ConstMatrix x, Unary unary, Matrix y) {
  check_unary(unary);
  if (!check_result("apply: x", x, "apply: y", y)) return;
  const bool cheap = unary.function <= Function::scale || unary.function == Function::relu;
  split_elements(
      context, x.rows, x.width, cheap ? kCopyNanoseconds : kMathNanoseconds,
      [&](const auto& part) { context.kernels().elements.apply(part(x), unary, part(y)); });
}

void combine(const Context& context, ConstMatrix a, Binary binary, ConstMatrix b, Matrix y) {
  check_matrix("combine: b", b, b.rows == 1 ? 1 : a.rows, a.width, a.dtype);
  check_same_or_apart("combine: y", b, y);
  if (!check_result("combine: a", a, "combine: y", y)) return;
  split_elements(context, a.rows, a.width, kCopyNanoseconds, [&](const auto& part) {
    context.kernels().elements.combine(part(a), binary, part(b), part(y));
  });
}

void pool(ConstMatrix x, Pooling pooling, Matrix y, ConstMatrix keep) {
  check_matrix("pool: x", x, x.rows, x.width);
  check_matrix("pool: y", y, 1, x.width);
  if (keep.data != nullptr) check_matrix("pool: keep", keep, x.rows, 1);
  check_apart("pool", x, y);
  using Row = Eigen::ArrayXf;
  Eigen::Map<Row> result(y.row(0), Eigen::Index(y.width));
  result.setZero();
  size_t count = 0;
  for (size_t index = 0; index < x.rows; ++index) {
    if (keep.data != nullptr && *keep.row(index) == 0) continue;
    const Eigen::Map<const Row> row(x.row(index), result.size());
    if (count++ == 0 || pooling == Pooling::last) {
      result = row;
    } else if (pooling == Pooling::mean) {
      result += row;
    } else if (pooling == Pooling::max) {
      result = (row > result || row.isNaN()).select(row, result);
    }
  }
  if (pooling == Pooling::mean && count > 0) result /= float(count);
}

}  // namespace fuselet::ops
