// Kernels in which each result depends on one or two elements.
#include "ops/kernels/math.h"

namespace fuselet::ops::FUSELET_ISA {
namespace {

template <class In, class Out, class Map>
void map_rows(const ConstMatrix& x, const Matrix& y, const Map map) {
  const size_t width = x.width;
  for (size_t row = 0; row < x.rows; ++row) {
    const In* from = row_of<In>(x, row);
    Out* to = row_of<Out>(y, row);
    for_vectors(0, width, [&](size_t i, auto step) FUSELET_LAMBDA {
      step.store(map(step.load(from + i)), to + i);
    });
  }
}

void copy(const ConstMatrix& x, const Matrix& y) {
  with_type(x.dtype, [&]<class In>(In) {
    with_type(y.dtype, [&]<class Out>(Out) { map_rows<In, Out>(x, y, [](Vec v) { return v; }); });
  });
}

void apply(const ConstMatrix& x, Unary unary, const Matrix& y) {
  const auto map = [&](auto function) {
    with_type(x.dtype, [&]<class T>(T) { map_rows<T, T>(x, y, function); });
  };
  const float parameter = unary.parameter;
#define OF_V(result) [=](Vec v) FUSELET_LAMBDA { return result; }
  switch (unary.function) {
    case Function::identity: return copy(x, y);
    case Function::scale: return map(OF_V(v * splat(parameter)));
    case Function::softcap: return map(OF_V(splat(parameter) * tanh(v * splat(1 / parameter))));
    case Function::relu: return map(OF_V(hn::IfThenZeroElse(v < zero(), v)));
    case Function::silu: return map(OF_V(silu(v)));
    case Function::gelu: return map(OF_V(gelu(v)));
    case Function::gelu_tanh: return map(OF_V(gelu_tanh(v)));
    case Function::sigmoid: return map(OF_V(sigmoid(v)));
    case Function::tanh: return map(OF_V(tanh(v)));
    case Function::exp: return map(OF_V(exp(v)));
    case Function::erf: return map(OF_V(erf(v)));
    case Function::rsqrt: return map(OF_V(splat(1) / hn::Sqrt(v)));
  }
#undef OF_V
}

template <class T, class Zip>
void zip_rows(const ConstMatrix& a, const ConstMatrix& b, const Matrix& y, const Zip zip) {
  const size_t width = a.width;
  for (size_t row = 0; row < a.rows; ++row) {
    const T* left = row_of<T>(a, row);
    const T* right = row_of<T>(b, b.rows == 1 ? 0 : row);
    T* to = row_of<T>(y, row);
    for_vectors(0, width, [&](size_t i, auto step) FUSELET_LAMBDA {
      step.store(zip(step.load(left + i), step.load(right + i)), to + i);
    });
  }
}

void combine(const ConstMatrix& a, Binary binary, const ConstMatrix& b, const Matrix& y) {
  with_type(a.dtype, [&]<class T>(T) {
    if (binary == Binary::add) return zip_rows<T>(a, b, y, [](Vec u, Vec v) { return u + v; });
    zip_rows<T>(a, b, y, [](Vec u, Vec v) { return u * v; });
  });
}

// A row of angles holds a cosine for each turning feature, then the sine, signed, by which its
// partner is multiplied.
void rope(const ConstMatrix& x, const Rope& rope, const Matrix& y) {
  const size_t turning = rope.rotary_dim;
  const size_t half = turning / 2;
  for (size_t row = 0; row < x.rows; ++row) {
    const auto* cosines = row_of<float>(rope.angles, row);
    const float* sines = cosines + turning;
    for (size_t head = 0; head < x.width; head += rope.head_dim) {
      const float* from = row_of<float>(x, row) + head;
      float* to = row_of<float>(y, row) + head;
      const auto turn = [&](size_t i, auto step, Vec own, Vec partner) FUSELET_LAMBDA {
        step.store(hn::MulAdd(own, step.load(cosines + i), partner * step.load(sines + i)), to + i);
      };
      if (rope.pairs == Pairs::half) {
        for_vectors(0, half, [&](size_t i, auto step) FUSELET_LAMBDA {
          const Vec first = step.load(from + i);
          const Vec second = step.load(from + half + i);
          turn(i, step, first, second);
          turn(half + i, step, second, first);
        });
      } else {
        for_vectors(0, turning, [&](size_t i, auto step) FUSELET_LAMBDA {
          const Vec own = step.load(from + i);
          turn(i, step, own, hn::Reverse2(kFloats, own));
        });
      }
      for_vectors(turning, rope.head_dim, [&](size_t i, auto step) FUSELET_LAMBDA {
        step.store(step.load(from + i), to + i);
      });
    }
  }
}

/// Each round of separating even from odd elements turns the bits of their indices by one.
template <class T>
HWY_INLINE void transpose_square(const T* from, size_t from_stride, T* to, size_t to_stride) {
  const hn::Rebind<T, Floats> tag;
  hn::Vec<decltype(tag)> rows[kLanes];
  FUSELET_UNROLL
  for (size_t i = 0; i < kLanes; ++i) rows[i] = hn::LoadU(tag, from + i * from_stride);
  FUSELET_UNROLL
  for (int round = 0; round < __builtin_ctz(kLanes); ++round) {
    hn::Vec<decltype(tag)> next[kLanes];
    FUSELET_UNROLL
    for (size_t i = 0; i < kLanes / 2; ++i) {
      next[i] = hn::ConcatEven(tag, rows[2 * i + 1], rows[2 * i]);
      next[i + kLanes / 2] = hn::ConcatOdd(tag, rows[2 * i + 1], rows[2 * i]);
    }
    FUSELET_UNROLL
    for (size_t i = 0; i < kLanes; ++i) rows[i] = next[i];
  }
  FUSELET_UNROLL
  for (size_t i = 0; i < kLanes; ++i) hn::StoreU(rows[i], tag, to + i * to_stride);
}

template <class T>
void transpose_as(const ConstMatrix& x, const Matrix& y) {
  for (size_t row = 0; row < x.rows; row += kLanes) {
    const size_t rows = smaller(kLanes, x.rows - row);
    size_t column = 0;
    for (; rows == kLanes && column + kLanes <= x.width; column += kLanes) {
      transpose_square(row_of<T>(x, row) + column, x.stride, row_of<T>(y, column) + row, y.stride);
    }
    for (size_t i = row; i < row + rows; ++i) {
      const T* from = row_of<T>(x, i);
      T* to = row_of<T>(y, 0) + i;
      for (size_t j = column, end = x.width, stride = y.stride; j < end; ++j) {
        std::memcpy(to + j * stride, static_cast<const void*>(from + j), sizeof(T));
      }
    }
  }
}

void transpose(const ConstMatrix& x, const Matrix& y) {
  size_of(x.dtype) == 2 ? transpose_as<uint16_t>(x, y) : transpose_as<uint32_t>(x, y);
}

}  // namespace

constinit const ElementKernels kElementKernels{apply, combine, rope, copy, transpose};

}  // namespace fuselet::ops::FUSELET_ISA
