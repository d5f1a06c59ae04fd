#pragma once

#include <algorithm>

#include "runtime/executor.h"

namespace fuselet::runtime {

/// A longer step goes in chunks, which bounds the arena and a sliding window's cache.
inline constexpr size_t kChunkRows = 512;

/// A larger batch without caches goes in chunks too: each thread's L2 holds about 256 rows.
inline size_t uncached_chunk_rows(const ops::Context& context) {
  return std::max(kChunkRows, 256 * context.threads());
}

/// Runs a batch in passes of at most so many rows, so that the values of a pass stay in cache. It
/// cuts only sequences that have caches: any other that is longer has a pass to itself.
class Chunker {
 public:
  Chunker(const Graph& graph, Executor& executor) : graph_(graph), executor_(executor) {}

  /// As Executor::run.
  void run(const Batch& batch, std::span<const ops::ConstMatrix> inputs,
           std::span<const ops::Matrix> outputs, size_t chunk_rows, Observer* observer);

 private:
  /// Of `chunk_`, whose place in the batch is `starts_`.
  void run_chunk(std::span<const ops::ConstMatrix> inputs, std::span<const ops::Matrix> outputs,
                 Observer* observer);

  const Graph& graph_;
  Executor& executor_;
  Batch chunk_;
  /// For each axis, the first row of the chunk.
  std::vector<size_t> starts_;
  /// For each output on the token axis, the rows or the scores that earlier chunks wrote.
  std::vector<size_t> written_;
  std::vector<ops::ConstMatrix> inputs_;
  std::vector<ops::Matrix> outputs_;
};

}  // namespace fuselet::runtime
