// Buffers that notice stray accesses, and the contexts that every operator is tried on.
#pragma once

#include <fmt/format.h>

#include <limits>

#include "fuselet/ops.h"
#include "tests/support/support.h"

namespace fuselet::test {

using namespace ops;  // NOLINT(google-build-using-namespace): these tests are about nothing else
using reference::Values;
using reference::widen;

inline constexpr float kInf = std::numeric_limits<float>::infinity();
inline constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();
inline constexpr std::array kFloatTypes{DType::f32, DType::f16, DType::bf16};

/// Where rows lie between two pages that must not be touched.
enum class Placement : uint8_t {
  dense_at_end,
  padded_at_start,
  padded_at_end,
};
/// Cycles through the placements.
inline Placement placement(size_t index) { return Placement(index % 3); }

/// A matrix between guard pages. Its padding reads as NaN, and fails the test if it is written.
class Guarded {
 public:
  /// Full of NaN.
  Guarded(size_t rows, size_t width, Placement placement = {}, DType dtype = DType::f32);
  explicit Guarded(const ConstMatrix& values, Placement placement = {}, DType dtype = DType::f32);
  Guarded(const Guarded&) = delete;
  Guarded& operator=(const Guarded&) = delete;
  ~Guarded();

  operator Matrix() const { return matrix_; }
  operator ConstMatrix() const { return matrix_; }
  const Matrix* operator->() const { return &matrix_; }
  /// The elements of a dense f32 matrix.
  std::span<float> floats() const { return {matrix_.row(0), matrix_.rows * matrix_.width}; }

 private:
  std::span<std::byte> pages_;
  Matrix matrix_;
};

/// A workspace of exactly the size that was asked for, at an odd address, and full of NaN.
class Scratch {
 public:
  explicit Scratch(size_t size) : bytes_(1, size + 1, Placement::dense_at_end, DType::u8) {}
  operator Workspace() const { return {bytes_->row<std::byte>(0), bytes_->width - 1}; }

 private:
  Guarded bytes_;
};

/// Each element must be within `tolerance` of the expected one, relative to its size or to the
/// root mean square of them all, plus one rounding to its type. NaN and infinities must match.
::testing::AssertionResult matches(const ConstMatrix& actual, const Values& expected,
                                   double tolerance = 2e-6);
::testing::AssertionResult matches(const ConstMatrix& actual, std::initializer_list<float> expected,
                                   double tolerance = 2e-6);

inline Array row_of(const std::vector<float>& values) {
  return array_of({1, values.size()}, values);
}
Array filled(const Dims& shape, float value);

void run_linear(const Context& context, const ConstMatrix& x, const Linear& spec);
Array product(const Context& context, const ConstMatrix& x, const PackedWeight& weight,
              const std::optional<Norm>& norm = {});

/// Calls `check` with a context of one thread for each instruction set.
void for_each_context(const std::function<void(const Context&)>& check);

/// On each instruction set, `run` must give the same bits for any thread count and tuning.
void expect_same_bits_on_every_schedule(const std::function<Array(const Context&)>& run);

}  // namespace fuselet::test
