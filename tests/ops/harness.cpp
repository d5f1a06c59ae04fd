#include "tests/ops/harness.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cmath>
#include <cstring>

#include "ops/support.h"

namespace fuselet::test {
namespace {

constexpr int kPoison = 0xFF;  // NaN in every float type

size_t page_size() { return size_t(sysconf(_SC_PAGESIZE)); }

bool is_poison(const std::byte* first, const std::byte* end) {
  return first >= end ||
         (int(*first) == kPoison && std::memcmp(first, first + 1, end - first - 1) == 0);
}

}  // namespace

Guarded::Guarded(size_t rows, size_t width, Placement placement, DType dtype) {
  const size_t stride = placement == Placement::dense_at_end ? width : width + 3;
  const size_t bytes = rows == 0 ? 0 : ((rows - 1) * stride + width) * size_of(dtype);
  const size_t size = round_up(bytes, page_size());
  void* base = mmap(nullptr, size + 2 * page_size(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(base != MAP_FAILED, "mmap failed");
  pages_ = {static_cast<std::byte*>(base) + page_size(), size};
  require(mprotect(pages_.data(), size, PROT_READ | PROT_WRITE) == 0, "mprotect failed");
  std::memset(pages_.data(), kPoison, size);
  const size_t offset = placement == Placement::padded_at_start ? 0 : size - bytes;
  matrix_ = {pages_.data() + offset, dtype, rows, width, stride};
}

Guarded::Guarded(const ConstMatrix& values, Placement placement, DType dtype)
    : Guarded(values.rows, values.width, placement, dtype) {
  copy(Context({.threads = 1}), values, matrix_);
}

Guarded::~Guarded() {
  const std::byte* gap = pages_.data();
  bool untouched = true;
  for (size_t row = 0; row < matrix_.rows; ++row) {
    const auto* start = static_cast<const std::byte*>(matrix_.take_rows(row, 1).data);
    untouched &= is_poison(gap, start);
    gap = start + matrix_.width * size_of(matrix_.dtype);
  }
  EXPECT_TRUE(untouched && is_poison(gap, pages_.data() + pages_.size()))
      << "something wrote outside the rows of a [" << matrix_.rows << ", " << matrix_.width << "]";
  munmap(pages_.data() - page_size(), pages_.size() + 2 * page_size());
}

::testing::AssertionResult matches(const ConstMatrix& actual, const Values& expected,
                                   double tolerance) {
  if (actual.rows != size_t(expected.rows()) || actual.width != size_t(expected.cols())) {
    return ::testing::AssertionFailure() << "the shapes differ";
  }
  const Values wide = widen(actual);
  const double* got = wide.data();
  const double* want = expected.data();
  const size_t count = actual.rows * actual.width;
  double squares = 0;
  for (size_t i = 0; i < count; ++i) squares += __builtin_isfinite(want[i]) ? want[i] * want[i] : 0;
  const bool f16 = actual.dtype == DType::f16;
  const double floor = tolerance * std::sqrt(squares / double(count)) + (f16 ? 0x1p-25 : 0);
  const double share = tolerance + (f16 ? 0x1p-11 : actual.dtype == DType::bf16 ? 0x1p-8 : 0);
  for (size_t i = 0; i < count; ++i) {
    const bool right = __builtin_isfinite(want[i])
                           ? fabs(got[i] - want[i]) <= floor + share * fabs(want[i])
                           : got[i] == want[i] || (std::isnan(got[i]) && std::isnan(want[i]));
    if (right) continue;
    return ::testing::AssertionFailure() << fmt::format(
               "[{}, {}] of {} [{}, {}] is {:.9g}, but must be {:.9g}", i / actual.width,
               i % actual.width, name_of(actual.dtype), actual.rows, actual.width, got[i], want[i]);
  }
  return ::testing::AssertionSuccess();
}

::testing::AssertionResult matches(const ConstMatrix& actual, std::initializer_list<float> expected,
                                   double tolerance) {
  return matches(actual, widen(array_of({actual.rows, actual.width}, expected)), tolerance);
}

Array filled(const Dims& shape, float value) {
  return array_of(shape, std::vector(shape.count(), value));
}

void run_linear(const Context& context, const ConstMatrix& x, const Linear& spec) {
  linear(context, x, spec, Scratch(linear_workspace(context, x.rows, spec)));
}

Array product(const Context& context, const ConstMatrix& x, const PackedWeight& weight,
              const std::optional<Norm>& norm) {
  Array y({x.rows, weight.outputs()});
  const Segment segment{{&weight}, y};
  run_linear(context, x, {norm, {&segment, 1}});
  return y;
}

void for_each_context(const std::function<void(const Context&)>& check) {
  for_each_isa([&](const std::string& isa) { check(Context({.threads = 1, .isa = isa})); });
}

void expect_same_bits_on_every_schedule(const std::function<Array(const Context&)>& run) {
  // With thread_nanoseconds=1, the least work is shared out.
  static const std::pair<size_t, const char*> kSchedules[] = {
      {2, "thread_nanoseconds=1"},
      {7, "thread_nanoseconds=1,block_rows=5,tile_panels=1,query_rows=1,prefetch_bytes=0"},
      {3, "thread_nanoseconds=1,block_rows=4096,tile_panels=7,query_rows=4096"},
  };
  for_each_context([&](const Context& alone) {
    const Array expected = run(alone);
    for (const auto& [threads, tuning] : kSchedules) {
      const Context context(
          {.threads = threads, .isa = std::string(alone.isa()), .tuning = Tuning::parse(tuning)});
      EXPECT_TRUE(same_bits(run(context), expected)) << threads << " threads, " << tuning;
    }
  });
}

}  // namespace fuselet::test
