// What a node does.
#pragma once

#include <functional>
#include <memory_resource>

#include "runtime/batch.h"
#include "runtime/nodes/rope_spec.h"
#include "runtime/weights.h"

namespace fuselet::runtime {

struct Evaluation;

/// All that a node is given when it runs. Scores come as one long row.
struct Frame {
  const ops::Context& context;
  const Batch& batch;
  std::span<const ops::Matrix> inputs;
  std::span<const ops::Matrix> outputs;
  /// For each of the kernel's ropes.
  std::span<const ops::Matrix> angles;
  ops::Workspace workspace;
  size_t cache_slot;
  /// The first weight of a later node, or null.
  const ops::PackedWeight* upcoming;
  /// For small descriptions of the call. It recycles its memory, so a warm run allocates nothing.
  std::pmr::memory_resource* descriptors;
  /// Room to describe each sequence of the batch. `descriptors` recycles only blocks of like size.
  std::span<ops::Sequence> sequences;
};

/// Modelled, not measured.
struct Cost {
  double flops = 0;
  /// Read besides the node's inputs and weights: cached keys and values.
  double cache_bytes = 0;
};

/// Of a kernel's products.
enum class Precision : uint8_t { float32, paired, int16, int8 };

/// An op bound to its prepared weights. Many threads may run it at once.
struct Kernel {
  std::function<void(const Frame&)> run;
  /// Null if it needs no workspace.
  std::function<size_t(const ops::Context&, const Extent&)> workspace;
  size_t weight_bytes = 0;
  Precision precision = Precision::float32;
  /// The matrix that it streams first, if any.
  const ops::PackedWeight* first_weight = nullptr;
  std::vector<RopeUse> ropes;

  /// A Cost counts cached keys as float32.
  double cache_bytes(const Cost& cost) const {
    return cost.cache_bytes / (precision == Precision::int16 ? 2 : 1);
  }
};

enum class OpClass : uint8_t { product, attention, norm, elementwise };

/// What scores hold at keys later than their query.
enum class Future : uint8_t { unmasked, minus_infinity, zero };

class Op {
 public:
  virtual ~Op() = default;

  /// Its kind and its attributes, for people.
  virtual std::string describe() const = 0;
  virtual OpClass op_class() const { return OpClass::elementwise; }
  virtual Cost cost(const Batch& /*batch*/) const { return {}; }
  virtual std::vector<WeightRef> weights() const { return {}; }
  virtual Kernel prepare(WeightStore& weights) const = 0;
  /// Sets `call.result` in float64. Ops that only fusion makes are judged by those they replace.
  virtual void evaluate(Evaluation& call) const = 0;

  /// Whether a row of its result depends on other rows.
  virtual bool mixes_rows() const { return false; }
  /// Whether it keeps something of earlier steps in a cache slot.
  virtual bool remembers() const { return false; }
  /// If not 0: a sequence that is longer than this has other results, at its earlier tokens too.
  virtual size_t switch_length() const { return 0; }
  /// The Future of its result from those of its inputs, or nothing if it lets a token see later
  /// ones.
  virtual std::optional<Future> future(std::span<const Future> /*inputs*/) const {
    return Future::unmasked;
  }
};

}  // namespace fuselet::runtime
