#pragma once

#include "runtime/chunker.h"

namespace fuselet::runtime {

/// Runs a causal program a few tokens at a time, and keeps each sequence's caches between steps.
class Stepper {
 public:
  Stepper(const Program& program, Chunker& chunker) : program_(program), chunker_(chunker) {}

  /// As Executor::run, in passes of at most `chunk_rows` tokens. Positions move only if all
  /// succeed.
  void step(const Batch& batch, std::span<const ops::ConstMatrix> inputs,
            std::span<const ops::Matrix> outputs, size_t chunk_rows, Observer* observer);

  void reset();
  size_t position(size_t sequence) const;
  /// Returns `position`, or 0 if the keys before it are no longer held.
  size_t rewind(size_t position, size_t sequence);
  size_t cache_bytes() const;
  /// The least by which the caches must grow for this step.
  size_t cache_growth(const Batch& batch);

 private:
  struct History {
    size_t position = 0;
    std::vector<ops::KvCache> caches;
    /// How many switch lengths the sequence had passed when its caches were filled.
    std::optional<size_t> switches;
    /// For each input, its rows up to the last switch length, from which to fill them again.
    std::vector<std::vector<std::byte>> inputs;
  };

  void match_sequences(size_t count);
  void cross_switches(const Batch& batch, std::span<const ops::ConstMatrix> inputs,
                      size_t chunk_rows);
  void refill(const Batch& batch, size_t sequence, std::span<const ops::ConstMatrix> inputs,
              size_t chunk_rows);

  const Program& program_;
  Chunker& chunker_;
  std::vector<History> histories_;
  /// How many of them the steps since the last reset have used.
  size_t active_ = 0;
  Batch placed_;
  /// For each axis, the first row of the sequence that may have to be filled again.
  std::vector<size_t> starts_;
  std::vector<ops::ConstMatrix> inputs_;
  std::vector<ops::Matrix> outputs_;
};

}  // namespace fuselet::runtime
