// The little of oneTBB that ops/ uses, on std::thread, for the `tsan` preset. ThreadSanitizer
// cannot see the synchronisation inside a oneTBB that was built without it, and would report every
// task. This orders only what parallel_for promises to: its start and its end.
#pragma once

#include <thread>
#include <vector>

namespace tbb {

namespace info {
inline int default_concurrency() { return 3; }
}  // namespace info

struct task_arena {
  explicit task_arena(int /*threads*/) {}
  void execute(const auto& body) { body(); }
};

struct static_partitioner {};

template <class Index>
void parallel_for(Index first, Index end, const auto& body, static_partitioner /*partitioner*/) {
  std::vector<std::jthread> workers;
  for (Index index = first + 1; index < end; ++index) workers.emplace_back(body, index);
  if (first < end) body(first);
}

}  // namespace tbb
