// The calls of operators that the kernel benchmarks and the tuner time.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "fuselet/ops.h"

namespace fuselet::kernel_bench {

/// One call. It owns its data, and serves any context.
using Run = std::function<void(const ops::Context&)>;

struct Runs {
  Run ours;
  /// Another way to do the job, on the same data.
  Run rival;
};

struct Case {
  std::string name;
  /// The least that one call must compute, and read or write.
  double flops = 0;
  double bytes = 0;
  /// Deferred, so that a case that is left out costs nothing.
  std::function<Runs()> prepare;
  /// The rival's name, if there is one.
  std::string rival;
  /// Of the factors of its products; 0 for floats.
  int integer_bits = 0;
  bool may_pair = false;
};
using Cases = std::vector<Case>;

void add_row_cases(Cases& cases);
void add_linear_cases(Cases& cases);
void add_attention_cases(Cases& cases);
Cases all_cases();

/// Reads `--threads N` and `--isa NAME`.
ops::ContextOptions parse_options(std::span<char* const> arguments);

/// A matrix of seeded values between −`bound` and `bound`. Copies share the memory.
class Values {
 public:
  Values(size_t rows, size_t width, DType dtype = DType::f32, float bound = 1);

  operator ops::Matrix() const { return matrix_; }
  operator ops::ConstMatrix() const { return matrix_; }
  const ops::Matrix* operator->() const { return &matrix_; }
  /// Of f32 values only.
  std::span<float> flat() const { return {matrix_.row(0), matrix_.rows * matrix_.width}; }

 private:
  ops::Buffer memory_;
  ops::Matrix matrix_;
};

/// A workspace that grows to what is asked of it.
class Scratch {
 public:
  ops::Workspace operator()(size_t bytes);

 private:
  ops::Buffer memory_;
};

/// How many times faster `run` is on `context` than `other` on `other_context`: the median over
/// turns, which cancels the machine's drift.
double speedup(const Run& run, const ops::Context& context, const Run& other,
               const ops::Context& other_context, double budget_seconds);

}  // namespace fuselet::kernel_bench
