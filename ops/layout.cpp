#include "fuselet/ops/layout.h"

#include <Eigen/Core>
#include <bit>
#include <cmath>
#include <cstring>

#include "ops/checks.h"
#include "ops/kernels/table.h"
#include "ops/split.h"

namespace fuselet::ops {
namespace {

template <class Body>
auto with_element(DType dtype, const Body& body) {
  switch (dtype) {
    case DType::f32: return body(float{});
    case DType::f16: return body(Eigen::half{});
    case DType::bf16: return body(Eigen::bfloat16{});
    case DType::f64: return body(double{});
    case DType::i8: return body(int8_t{});
    case DType::i16: return body(int16_t{});
    case DType::i32: return body(int32_t{});
    case DType::i64: return body(int64_t{});
    case DType::u8: return body(uint8_t{});
    case DType::u16: return body(uint16_t{});
    case DType::u32: return body(uint32_t{});
    case DType::u64: break;
  }
  return body(uint64_t{});
}

/// Elements `stride` apart. A negative stride wraps around, and the sums come out right.
template <class Byte>
struct Strided {
  Byte* data;
  DType dtype;
  size_t stride;

  Byte* at(size_t index, size_t size) const { return data + ptrdiff_t(index * stride * size); }
};

void read_line(Strided<const std::byte> line, std::span<double> values) {
  with_element(line.dtype, [&]<class T>(T element) {
    for (size_t i = 0; i < values.size(); ++i) {
      std::memcpy(static_cast<void*>(&element), line.at(i, sizeof(T)), sizeof(T));
      values[i] = double(element);
    }
  });
}

/// Eigen reaches 16 bits by way of float. This float never turns a near tie into a tie.
float round_to_odd(double value) {
  const auto nearest = float(value);
  if (nearest == value || std::bit_cast<uint32_t>(nearest) % 2 != 0) return nearest;
  return std::nextafter(nearest, value > nearest ? HUGE_VALF : -HUGE_VALF);
}

void write_line(std::span<const double> values, Strided<std::byte> line) {
  with_element(line.dtype, [&]<class T>(T element) {
    for (size_t i = 0; i < values.size(); ++i) {
      if constexpr (std::is_integral_v<T>) {
        // Past 2^53 a double may already have rounded the value.
        const double most = std::min(double(std::numeric_limits<T>::max()), 0x1p53 - 1);
        const double least = std::max(double(std::numeric_limits<T>::min()), 1 - 0x1p53);
        if (!(values[i] >= least && values[i] <= most) || values[i] != std::floor(values[i])) {
          fail("{} is not a whole number from {} to {}", values[i], least, most);
        }
      }
      element = T(std::is_class_v<T> ? round_to_odd(values[i]) : values[i]);
      std::memcpy(line.at(i, sizeof(T)), &element, sizeof(T));
    }
  });
}

void convert_axis(const ConstTensor& x, const Tensor& y, size_t axis, const std::byte* from,
                  std::byte* to) {
  const bool scalar = x.shape.rank() == 0;
  const size_t count = scalar ? 1 : x.shape[axis];
  const Strided<const std::byte> source{from, x.dtype, x.strides[axis]};
  const Strided<std::byte> target{to, y.dtype, y.strides[axis]};
  const bool innermost = axis + 1 >= x.shape.rank();
  std::array<double, 256> buffer;
  for (size_t i = 0; i < count; i += innermost ? buffer.size() : 1) {
    from = source.at(i, size_of(x.dtype));
    to = target.at(i, size_of(y.dtype));
    if (innermost) {
      const std::span values(buffer.data(), std::min(buffer.size(), count - i));
      read_line({from, x.dtype, source.stride}, values);
      write_line(values, {to, y.dtype, target.stride});
    } else {
      convert_axis(x, y, axis + 1, from, to);
    }
  }
}

}  // namespace

void convert(const Context& context, const ConstTensor& x, const Tensor& y) {
  if (x.shape != y.shape) fail("convert: x is {}, but y is {}", x.shape.text(), y.shape.text());
  require(x.strides.rank() == x.shape.rank() && y.strides.rank() == y.shape.rank(),
          "convert: a tensor needs a stride for each dimension");
  if (x.shape.count() == 0) return;
  require(x.data != nullptr && y.data != nullptr, "convert: a tensor has no data");
  if (is_float(x.dtype) && is_float(y.dtype) && even_row_stride(x.shape, x.strides) &&
      even_row_stride(y.shape, y.strides)) {
    return copy(context, x, y);
  }
  const bool by_columns =
      x.shape.rank() == 2 && x.strides[0] == 1 && ptrdiff_t(x.strides[1]) >= ptrdiff_t(x.shape[0]);
  if (by_columns && is_float(x.dtype) && x.dtype == y.dtype &&
      even_row_stride(y.shape, y.strides)) {
    return transpose(context, {x.data, x.dtype, x.shape[1], x.shape[0], x.strides[1]}, y);
  }
  convert_axis(x, y, 0, static_cast<const std::byte*>(x.data), static_cast<std::byte*>(y.data));
}

void copy(const Context& context, ConstMatrix x, Matrix y) {
  check_floats("copy: x", x);
  check_floats("copy: y", y);
  check_matrix("copy: y", y, x.rows, x.width, y.dtype);
  check_apart("copy", x, y);
  split_elements(context, x.rows, x.width, kCopyNanoseconds,
                 [&](const auto& part) { context.kernels().elements.copy(part(x), part(y)); });
}

void transpose(const Context& context, ConstMatrix x, Matrix y) {
  require(size_of(x.dtype) == 2 || size_of(x.dtype) == 4,
          "transpose: x is {}, but must have 16 or 32 bits", name_of(x.dtype));
  check_matrix("transpose: x", x, x.rows, x.width, x.dtype);
  check_matrix("transpose: y", y, x.width, x.rows, x.dtype);
  check_apart("transpose", x, y);
  constexpr size_t kSide = 32;
  const size_t across = ceil_div(x.rows, kSide);
  const size_t squares = across * ceil_div(x.width, kSide);
  split_rows(context, squares, kSide * kSide * kMathNanoseconds, [&](size_t first, size_t count) {
    for (size_t square = first; square < first + count; ++square) {
      const size_t row = square % across * kSide;
      const size_t column = square / across * kSide;
      const size_t rows = std::min(kSide, x.rows - row);
      const size_t columns = std::min(kSide, x.width - column);
      context.kernels().elements.transpose(x.block(row, rows, column, columns),
                                           y.block(column, columns, row, rows));
    }
  });
}

}  // namespace fuselet::ops
