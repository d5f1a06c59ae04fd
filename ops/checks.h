// What operators check of their arguments, and how they divide their workspace.
#pragma once

#include <memory>

#include "fuselet/ops/linear.h"
#include "ops/support.h"

namespace fuselet::ops {

inline bool is_float(DType dtype) { return dtype <= DType::bf16; }

/// `what` names the operator and the argument, as in "linear: y".
void check_matrix(std::string_view what, const ConstMatrix& matrix, size_t rows, size_t width,
                  DType dtype = DType::f32);
/// For a matrix of any shape, of f32, f16 or bf16.
void check_floats(std::string_view what, const ConstMatrix& matrix);
void check_norm(const Norm& norm, size_t width);
void check_unary(const Unary& unary);
void check_rope(const Rope& rope, size_t rows, size_t width);
/// Each segment must have a weight.
void check_linear(const ConstMatrix& x, const Linear& linear);
bool overlap(const ConstMatrix& a, const ConstMatrix& b);
void check_apart(std::string_view op, const ConstMatrix& x, const ConstMatrix& y);
void check_same_or_apart(std::string_view what, const ConstMatrix& x, const ConstMatrix& y);

/// Hands out aligned pieces of a workspace. Without one it only counts, so that one function can
/// both size a workspace and divide it.
class Carver {
 public:
  Carver() = default;
  explicit Carver(Workspace workspace) : workspace_(workspace), counting_(false) {
    used_ = -reinterpret_cast<uintptr_t>(workspace.data()) % kAlignment;
  }

  template <class T>
  T* take(size_t count) {
    const size_t start = used_;
    used_ += round_up(checked_product(count, sizeof(T)), kAlignment);
    if (counting_) return nullptr;
    require(used_ <= workspace_.size(), "the workspace of {} bytes is too small",
            workspace_.size());
    return reinterpret_cast<T*>(workspace_.data() + start);
  }

  size_t bytes_needed() const { return used_ + kAlignment; }

 private:
  Workspace workspace_;
  size_t used_ = 0;
  bool counting_ = true;
};

}  // namespace fuselet::ops
