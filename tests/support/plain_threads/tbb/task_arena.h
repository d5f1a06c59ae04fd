#pragma once

namespace tbb {

struct task_arena {
  void initialize(int /*threads*/) {}
  void execute(const auto& body) { body(); }
};

}  // namespace tbb
