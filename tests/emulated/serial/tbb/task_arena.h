// The little of oneTBB that ops/ uses, on one thread. Debian has no static oneTBB to link.
#pragma once

namespace tbb {

namespace info {
inline int default_concurrency() { return 1; }
}  // namespace info

struct task_arena {
  explicit task_arena(int /*threads*/) {}
  void execute(const auto& body) { body(); }
};

struct static_partitioner {};

template <class Index>
void parallel_for(Index first, Index end, const auto& body, static_partitioner /*partitioner*/) {
  for (Index index = first; index < end; ++index) body(index);
}

}  // namespace tbb
