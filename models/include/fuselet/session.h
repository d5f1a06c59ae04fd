#pragma once

#include <atomic>

#include "fuselet/model.h"

namespace fuselet {

namespace ops {
class Context;
}
namespace runtime {
class Observer;
}

/// [tokens, features] or [batch, tokens, features]; integers have no last dimension. Float32 with
/// contiguous rows is read in place, and any other type or layout is converted.
struct Input {
  std::string_view name;
  ConstTensor tensor;
  /// For a ragged batch: the lengths of the sequences whose rows follow one another.
  std::span<const size_t> lengths;
};

/// Float32 with contiguous rows, apart from every input and other output.
struct Output {
  std::string_view name;
  Tensor tensor;
};

/// The arguments of one call: a braced list, a vector, or named arrays. It copies no values.
template <class Item>
class Arguments {
 public:
  using Named = std::conditional_t<std::is_same_v<Item, Input>, const Arrays, Arrays>;

  Arguments(std::initializer_list<Item> items) : items_(items.begin(), items.size()) {}
  Arguments(const std::vector<Item>& items) : items_(items) {}
  Arguments(Named& arrays) : arrays_(&arrays) {}

  template <class Body>
  void for_each(const Body& body) const {
    for (const Item& item : items_) body(item);
    if (arrays_ == nullptr) return;
    for (auto& [name, array] : *arrays_) body(Item{name, array});
  }

 private:
  std::span<const Item> items_;
  Named* arrays_ = nullptr;
};
using Inputs = Arguments<Input>;
using Outputs = Arguments<Output>;

struct SessionOptions {
  /// Both default to what the model was loaded with.
  size_t threads = 0;
  std::string isa;
};

struct CallOptions {
  /// The outputs hold only the last token of each sequence, and the rest is not computed.
  bool last_only = false;
  /// Set it from any thread to end the call early with an Error.
  const std::atomic<bool>* cancel = nullptr;
  /// For the profiler.
  runtime::Observer* observer = nullptr;
};

/// Threads, an arena and KV caches for running a model. It serves one caller at a time. Once it has
/// made a call, calls that are no larger allocate nothing.
class Session {
 public:
  explicit Session(const Model& model, const SessionOptions& options = {});
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  /// One pass that remembers nothing. Outputs that are not named are not written.
  void run(const Inputs& inputs, const Outputs& outputs, const CallOptions& options = {});
  /// The same, into new arrays.
  Arrays run(const Inputs& inputs);

  /// Goes on from the earlier steps of a causal model. Each step has the same number of sequences,
  /// though a ragged one may bring no tokens for some. A step that fails adds nothing.
  void step(const Inputs& inputs, const Outputs& outputs, const CallOptions& options = {});
  Arrays step(const Inputs& inputs);

  /// Feeds the tokens of a causal model `chunk` at a time, after a reset.
  void run_in_steps(size_t chunk, const Inputs& inputs, const Outputs& outputs);

  /// Forgets every step, and keeps the memory.
  void reset();
  /// How many tokens the steps so far have brought.
  size_t position(size_t sequence = 0) const;
  /// Forgets the tokens from `position` on, and returns where the next step will start: there, or
  /// at 0 if a sliding window has already dropped keys that it would need.
  size_t rewind(size_t position, size_t sequence = 0);

  /// The shapes of a call's outputs, in the model's order.
  std::vector<Dims> output_shapes(const Inputs& inputs, const CallOptions& options = {});
  Arrays allocate_outputs(const Inputs& inputs, const CallOptions& options = {});

  /// The bytes that a call would take for its outputs and its workspace or, if it is a step, its
  /// outputs and its KV cache. Only the inputs' shapes are read.
  size_t memory_for(const Inputs& inputs, bool stepping = false);

  const Model& model() const;
  /// Its threads, which other work may use between calls.
  const ops::Context& context() const;
  size_t threads() const;
  std::string_view isa() const;
  size_t workspace_bytes() const;
  size_t cache_bytes() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace fuselet
