#pragma once

#include "runtime/planner.h"
#include "runtime/program.h"

namespace fuselet::runtime {

/// Watches the nodes of a pass go by.
class Observer : public ops::WorkObserver {
 public:
  virtual void before(size_t /*node*/) {}
  virtual void after(size_t node, const Frame& frame) = 0;
};

/// Where everything of a pass lies in the arena. A lease of no bytes is not there.
struct ArenaPlan {
  /// One for each value, then each node's workspace, then the wanted rows of each carried value,
  /// then each of the shared angles.
  std::vector<Lease> leases;
  size_t bytes = 0;

  /// `external` marks the values that lie in the caller's buffers.
  ArenaPlan(const Program& program, const ops::Context& context, const Extent& extent,
            const std::vector<bool>& external);
  ArenaPlan() = default;
};

/// Runs a program's nodes in order, each on all threads, in one arena. The arena is planned again
/// only when a batch outgrows all earlier ones.
class Executor {
 public:
  Executor(const Program& program, const ops::Context& context);

  /// Inputs and outputs are in the order of the graph's. Outputs on the token axis hold the wanted
  /// rows only. An output without data is not wanted.
  void run(const Batch& batch, std::span<const ops::ConstMatrix> inputs,
           std::span<const ops::Matrix> outputs, Observer* observer = nullptr);

  /// Has the next pass plan for every chunk of the batch, and so for those of any smaller one.
  void expect(const Batch& batch, size_t chunk_rows) {
    planned_ &= !extent_.cover(batch, chunk_rows);
  }
  /// Plans for the chunks of the batch, with every output wanted, and allocates nothing.
  ArenaPlan plan_for(const Batch& batch, size_t chunk_rows) const;
  size_t arena_bytes() const { return plan_.bytes; }

 private:
  void place_values(const Batch& batch, std::span<const ops::ConstMatrix> inputs,
                    std::span<const ops::Matrix> outputs, bool picking);
  void pick_wanted_rows(const Batch& batch, std::span<const ops::Matrix> outputs);
  void run_nodes(size_t first, size_t end, const Batch& batch, Observer* observer);
  ops::Matrix angles(size_t index, const Batch& batch);
  ops::Matrix view(ValueId value, const Batch& batch) const;

  const Program& program_;
  const Graph& graph_;
  const ops::Context& context_;
  Extent extent_;
  /// For each value: whether every pass so far had it in the caller's buffers.
  std::vector<bool> external_;
  ArenaPlan plan_;
  bool planned_ = false;
  ops::Buffer arena_;
  /// For each value, where its first row is and how far apart its rows are.
  std::vector<std::pair<void*, size_t>> places_;
  std::vector<ops::Matrix> operands_;
  /// Which of the shared angles hold those of the batch that is being run.
  std::vector<bool> angles_filled_;
  std::vector<ops::Sequence> sequences_;
  Batch picked_;
  std::pmr::unsynchronized_pool_resource descriptors_{{.largest_required_pool_block = 1 << 22}};
};

}  // namespace fuselet::runtime
