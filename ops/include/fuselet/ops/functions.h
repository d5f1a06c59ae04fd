// The functions of one element, and what each means.
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <string_view>

namespace fuselet::ops {

enum class Function : uint8_t {
  identity,
  scale,
  softcap,
  relu,
  silu,
  gelu,
  gelu_tanh,
  sigmoid,
  tanh,
  exp,
  erf,
  rsqrt,
};

struct Unary {
  Function function = Function::identity;
  float parameter = 1;
};

struct FunctionDefinition {
  Function function;
  std::string_view name;
  /// In float64, written apart from the kernel that is tested against it.
  double (*exact)(double x, double parameter);
  /// What block files call its parameter, if it has one.
  std::string_view parameter{};
};

/// x · share, which is 0 rather than NaN at x = −∞.
inline double share_of(double x, double share) { return share == 0 ? 0 : x * share; }

/// In the order of Function.
inline constexpr FunctionDefinition kFunctionDefinitions[] = {
    {Function::identity, "identity", [](double x, double) { return x; }},
    {Function::scale, "scale", [](double x, double by) { return x * by; }, "by"},
    {Function::softcap, "softcap", [](double x, double c) { return c * std::tanh(x / c); }, "cap"},
    {Function::relu, "relu", [](double x, double) { return x < 0 ? 0 : x; }},
    {Function::silu, "silu", [](double x, double) { return share_of(x, 1 / (1 + std::exp(-x))); }},
    {Function::gelu, "gelu",
     [](double x, double) { return share_of(x, std::erfc(-x / std::numbers::sqrt2) / 2); }},
    {Function::gelu_tanh, "gelu_tanh",
     [](double x, double) {
       const double inner = std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x);
       return share_of(x, (1 + std::tanh(inner)) / 2);
     }},
    {Function::sigmoid, "sigmoid", [](double x, double) { return 1 / (1 + std::exp(-x)); }},
    {Function::tanh, "tanh", [](double x, double) { return std::tanh(x); }},
    {Function::exp, "exp", [](double x, double) { return std::exp(x); }},
    {Function::erf, "erf", [](double x, double) { return std::erf(x); }},
    {Function::rsqrt, "rsqrt", [](double x, double) { return 1 / std::sqrt(x); }},
};

constexpr const FunctionDefinition& definition_of(Function function) {
  return kFunctionDefinitions[size_t(function)];
}

}  // namespace fuselet::ops
