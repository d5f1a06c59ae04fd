// The bounds that docs/operators.md states, over floats of every sign and exponent.
#include <bit>
#include <cfloat>
#include <cmath>
#include <cstdlib>

#include "tests/ops/harness.h"

namespace fuselet::test {
namespace {

/// Every FUSELET_TEST_STRIDE-th bit pattern is tried; 1 tries all of them.
uint64_t sweep_stride() {
  const char* text = std::getenv("FUSELET_TEST_STRIDE");
  return text != nullptr ? std::stoull(text) : 20011;
}

/// In units of the spacing of floats at `exact`. A result may be flushed to zero if it is denormal.
double ulps(float actual, double exact) {
  if (actual == float(exact) && !__builtin_isfinite(actual)) return 0;
  if (!__builtin_isfinite(exact) || !__builtin_isfinite(actual)) {
    return __builtin_isnan(exact) && __builtin_isnan(actual) ? 0 : HUGE_VAL;
  }
  if (actual == 0 && fabs(exact) < FLT_MIN * (1 + 1e-6)) return 0;
  return ldexp(fabs(actual - exact), 23 - ilogb(fmax(fabs(exact), FLT_MIN)));
}

double absolute(float actual, double exact) {
  return __builtin_isfinite(exact) ? fabs(actual - exact) / fmax(1, fabs(exact))
                                   : ulps(actual, exact);
}

void expect_bound(Function function, double (*error_of)(float, double), double bound) {
  struct Worst {
    double error = 0;
    float x = 0;
  };
  std::map<std::string, Worst> worst;
  const uint64_t stride = sweep_stride();
  for (uint64_t bits = 0; bits <= UINT32_MAX;) {
    Array x({1, 1 << 16});
    for (float *next = x.values.data(), *end = next + x.values.size(); next < end; bits += stride) {
      const auto pattern = uint32_t(bits);
      const bool denormal = (pattern & 0x7F800000) == 0;  // those count as zero
      *next++ = __builtin_bit_cast(float, denormal ? pattern & 0x80000000 : pattern);
    }
    const Values exact = reference::apply(widen(x), {function});
    for_each_context([&](const Context& context) {
      Array y(x.shape);
      apply(context, x, {function}, y);
      Worst& own = worst[std::string(context.isa())];
      const float* got = y.values.data();
      const double* want = exact.data();
      for (size_t i = 0, count = y.values.size(); i < count; ++i) {
        const double error = error_of(got[i], want[i]);
        if (!(error <= own.error) && !std::isnan(own.error)) own = {error, x.values[i]};
      }
    });
  }
  for (const auto& [isa, own] : worst) {
    ::testing::Test::RecordProperty(fmt::format("{}_{}", isa, int(function)),
                                    fmt::format("{:.3g}", own.error));
    EXPECT_LE(own.error, bound) << isa << ": function " << int(function) << " of " << own.x;
  }
}

TEST(Ulps, Exp) { expect_bound(Function::exp, ulps, 1.5); }
TEST(Ulps, Tanh) { expect_bound(Function::tanh, ulps, 2); }
TEST(Ulps, Erf) { expect_bound(Function::erf, ulps, 3); }
TEST(Ulps, Rsqrt) { expect_bound(Function::rsqrt, ulps, 2); }
TEST(Ulps, Sigmoid) { expect_bound(Function::sigmoid, ulps, 4); }

// Their tails are tiny, so these are judged against max(1, |result|).
TEST(Ulps, Activations) {
  for (const Function function : {Function::silu, Function::gelu, Function::gelu_tanh}) {
    expect_bound(function, absolute, 3e-7);
  }
}

TEST(Math, ExpAtTheEndsOfItsRange) {
  for_each_context([](const Context& context) {
    for (const float x : {88.72283F, 88.72284F, 88.9F, 89.1F, -87.33654F, -87.4F, -100.0F, -1e9F}) {
      Array y = row_of({x});
      apply(context, y, {Function::exp}, y);
      EXPECT_LE(ulps(y.values[0], std::exp(double(x))), 1.5) << x << " gives " << y.values[0];
    }
  });
}

}  // namespace
}  // namespace fuselet::test
