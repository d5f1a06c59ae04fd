#include "ops/checks.h"

namespace fuselet::ops {
namespace {

void check_projection(const Projection& projection, const ConstMatrix& x, const Matrix& y,
                      bool has_gate) {
  require(projection.weight->inputs() == x.width,
          "linear: x has {} features, but the weight takes {}", x.width,
          projection.weight->inputs());
  check_matrix("linear: y", y, x.rows, projection.weight->outputs());
  const Overloaded check{
      [&](const Bias& bias) {
        require(bias.values.size() == y.width, "linear: the bias has {} values, but must have {}",
                bias.values.size(), y.width);
      },
      [&](const Unary& unary) { check_unary(unary); },
      [&](const Combine& combine) {
        check_matrix("linear: an operand", combine.operand, y.rows, y.width);
        check_same_or_apart("linear: y", combine.operand, y);
      },
      [&](const Gate&) { require(has_gate, "linear: a Gate step needs a gate"); },
      [&](const Rope& rope) { check_rope(rope, y.rows, y.width); },
      [&](const Norm& norm) { check_norm(norm, y.width); }};
  for (const Step& step : projection.epilogue) std::visit(check, step);
}

}  // namespace

void check_matrix(std::string_view what, const ConstMatrix& matrix, size_t rows, size_t width,
                  DType dtype) {
  if (matrix.rows != rows || matrix.width != width || matrix.dtype != dtype) {
    fail("{} is {} [{}, {}], but must be {} [{}, {}]", what, name_of(matrix.dtype), matrix.rows,
         matrix.width, name_of(dtype), rows, width);
  }
  require(matrix.data != nullptr || rows == 0 || width == 0, "{} has no data", what);
  require(matrix.stride >= width || rows <= 1, "{} has rows of {} that start only {} apart", what,
          width, matrix.stride);
}

void check_floats(std::string_view what, const ConstMatrix& matrix) {
  if (!is_float(matrix.dtype)) {
    fail("{} is {}, but must be f32, f16 or bf16", what, name_of(matrix.dtype));
  }
  check_matrix(what, matrix, matrix.rows, matrix.width, matrix.dtype);
}

void check_norm(const Norm& norm, size_t width) {
  const size_t group = norm.group != 0 ? norm.group : width;
  require(group == 0 || width % group == 0, "norm: {} features are not whole groups of {}", width,
          group);
  require(norm.eps >= 0, "norm: eps is {}, but must not be negative", norm.eps);
  for (const auto& values : {norm.gain, norm.bias}) {
    require(values.empty() || values.size() == group,
            "norm: a gain or bias has {} values, but must have {}", values.size(), group);
  }
}

void check_unary(const Unary& unary) {
  require(unary.function != Function::softcap || (unary.parameter > 0 && unary.parameter < 1e37F),
          "softcap: the cap is {}, but must be positive and below 1e37", unary.parameter);
}

void check_rope(const Rope& rope, size_t rows, size_t width) {
  require(rope.head_dim > 0 && width % rope.head_dim == 0,
          "rope: {} features are not whole heads of {}", width, rope.head_dim);
  require(rope.rotary_dim > 0 && rope.rotary_dim % 2 == 0 && rope.rotary_dim <= rope.head_dim,
          "rope: rotary_dim is {}, but must be even and from 2 to {}", rope.rotary_dim,
          rope.head_dim);
  check_matrix("rope: angles", rope.angles, rows, 2 * rope.rotary_dim);
}

void check_linear(const ConstMatrix& x, const Linear& linear) {
  check_matrix("linear: x", x, x.rows, x.width);
  if (linear.norm) {
    check_norm(*linear.norm, x.width);
    require(linear.norm->group == 0 || linear.norm->group == x.width,
            "linear: its norm must cover whole rows");
  }
  if (linear.normalized.data != nullptr) {
    require(linear.norm.has_value(), "linear: there is no norm whose result could be written");
    check_matrix("linear: normalized", linear.normalized, x.rows, x.width);
    check_apart("linear", x, linear.normalized);
  }
  for (const Segment& segment : linear.segments) {
    const bool has_gate = segment.gate.weight != nullptr;
    check_projection(segment.projection, x, segment.y, has_gate);
    if (has_gate) check_projection(segment.gate, x, segment.y, false);
    check_apart("linear", x, segment.y);
    bool apart = !overlap(linear.normalized, segment.y);
    for (const Segment* other = linear.segments.data(); other != &segment; ++other) {
      apart &= !overlap(other->y, segment.y);
    }
    require(apart, "linear: two results overlap");
  }
}

bool overlap(const ConstMatrix& a, const ConstMatrix& b) {
  if (a.rows * a.width == 0 || b.rows * b.width == 0) return false;
  const auto start = [](const ConstMatrix& m) { return reinterpret_cast<uintptr_t>(m.data); };
  if (start(a) > start(b)) return overlap(b, a);
  const size_t element = size_of(a.dtype);
  const size_t distance = start(b) - start(a);
  if (distance >= ((a.rows - 1) * a.stride + a.width) * element) return false;
  if (a.stride != b.stride || a.dtype != b.dtype) return true;
  // Different columns of one matrix interleave without touching.
  const size_t column = distance / element % a.stride;
  return column < a.width || column + b.width > a.stride;
}

void check_apart(std::string_view op, const ConstMatrix& x, const ConstMatrix& y) {
  require(!overlap(x, y), "{}: the result overlaps an input", op);
}

void check_same_or_apart(std::string_view what, const ConstMatrix& x, const ConstMatrix& y) {
  const bool same = x.data == y.data && x.rows == y.rows && (x.stride == y.stride || x.rows == 1);
  require(same || !overlap(x, y), "{} overlaps an input without being the same matrix", what);
}

}  // namespace fuselet::ops
