#include "runtime/stepper.h"

#include <algorithm>
#include <cstring>

#include "ops/quotas.h"
#include "ops/support.h"

namespace fuselet::runtime {

void Stepper::match_sequences(size_t count) {
  require(program_.step_refusal.empty(), "cannot step: {}", program_.step_refusal);
  require(active_ == 0 || active_ == count,
          "this step has {} sequences, but the earlier ones had {}; reset the session first", count,
          active_);
  // One more than needed, so that there is always an address to mark a sequence as cached.
  while (histories_.size() < count) {
    histories_.push_back({0, std::vector<ops::KvCache>(program_.cache_count + 1)});
  }
}

void Stepper::cross_switches(const Batch& batch, std::span<const ops::ConstMatrix> inputs,
                             size_t chunk_rows) {
  const std::set<size_t>& lengths = program_.switch_lengths;
  const Graph& graph = program_.graph;
  starts_.assign(batch.axes(), 0);
  for (size_t sequence = 0; sequence < batch.size(); ++sequence) {
    History& history = histories_[sequence];
    const size_t end = history.position + batch.length(kTokens, sequence);
    const size_t switches = std::distance(lengths.begin(), lengths.lower_bound(end));
    history.inputs.resize(inputs.size());
    if (history.switches != switches) {
      history.switches.reset();
      refill(batch, sequence, inputs, chunk_rows);
      history.switches = switches;
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (graph.shape(graph.inputs[i].value).axis != kTokens) continue;
      const size_t row_bytes = inputs[i].width * size_of(inputs[i].dtype);
      const size_t kept = std::min(end, *lengths.rbegin());
      history.inputs[i].resize(kept * row_bytes);
      for (size_t row = history.position; row < kept; ++row) {
        const auto source = inputs[i].take_rows(starts_[kTokens] + row - history.position, 1);
        std::memcpy(&history.inputs[i][row * row_bytes], source.data, row_bytes);
      }
    }
    for (Axis axis = 0; axis < batch.axes(); ++axis) starts_[axis] += batch.length(axis, sequence);
  }
}

void Stepper::refill(const Batch& batch, size_t sequence, std::span<const ops::ConstMatrix> inputs,
                     size_t chunk_rows) {
  const Graph& graph = program_.graph;
  History& history = histories_[sequence];
  if (history.position == 0) return;
  placed_.reset(batch.axes());
  placed_.add({.final_length = history.position + batch.length(kTokens, sequence),
               .caches = history.caches.data()});
  for (Axis axis = 0; axis < batch.axes(); ++axis) {
    placed_.set_length(axis, 0, axis == kTokens ? history.position : batch.length(axis, sequence));
  }
  inputs_.clear();
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Axis axis = graph.shape(graph.inputs[i].value).axis;
    const ops::ConstMatrix kept(history.inputs[i].data(), inputs[i].dtype, history.position,
                                inputs[i].width, inputs[i].width);
    inputs_.push_back(axis == kTokens ? kept
                                      : inputs[i].take_rows(starts_[axis], placed_.rows(axis)));
  }
  outputs_.assign(graph.outputs.size(), {});
  chunker_.run(placed_, inputs_, outputs_, chunk_rows, nullptr);
}

void Stepper::step(const Batch& batch, std::span<const ops::ConstMatrix> inputs,
                   std::span<const ops::Matrix> outputs, size_t chunk_rows, Observer* observer) {
  ops::require_memory(cache_growth(batch), "the KV cache");
  match_sequences(batch.size());
  if (!program_.switch_lengths.empty()) cross_switches(batch, inputs, chunk_rows);
  placed_ = batch;
  for (size_t i = 0; i < batch.size(); ++i) {
    placed_[i].position = histories_[i].position;
    placed_[i].final_length = histories_[i].position + batch.length(kTokens, i);
    placed_[i].caches = histories_[i].caches.data();
  }
  chunker_.run(placed_, inputs, outputs, chunk_rows, observer);
  active_ = batch.size();
  for (size_t i = 0; i < active_; ++i) histories_[i].position += batch.length(kTokens, i);
}

void Stepper::reset() {
  active_ = 0;
  for (History& history : histories_) history.position = 0;
}

size_t Stepper::position(size_t sequence) const {
  return sequence < active_ ? histories_[sequence].position : 0;
}

size_t Stepper::rewind(size_t position, size_t sequence) {
  require(position <= this->position(sequence), "cannot rewind to {}: the sequence has {} tokens",
          position, this->position(sequence));
  if (sequence >= active_) return 0;
  History& history = histories_[sequence];
  const bool held = std::ranges::all_of(history.caches, [&](const ops::KvCache& cache) {
    return cache.bytes() == 0 || cache.can_resume_at(position);
  });
  return history.position = held ? position : 0;
}

size_t Stepper::cache_growth(const Batch& batch) {
  constexpr size_t kLeastKeys = 256;  // caches come in such blocks
  ops::KvCache any;
  bool grows = false;
  // The sequences as they will be afterwards. What a node would then read is what it has to hold.
  placed_.reset(batch.axes());
  for (size_t i = 0; i < batch.size(); ++i) {
    const size_t end = round_up(position(i) + batch.length(kTokens, i), kLeastKeys);
    grows |= end > round_up(position(i), kLeastKeys);
    placed_.add({.position = end, .caches = &any});
  }
  if (!grows) return 0;
  double bytes = 0;
  for (size_t i = 0; i < program_.kernels.size(); ++i) {
    const Op& op = *program_.graph.nodes[i].op;
    if (op.remembers()) bytes += program_.kernels[i].cache_bytes(op.cost(placed_));
  }
  return size_t(std::clamp(bytes - double(cache_bytes()), 0.0, 0x1p56));
}

size_t Stepper::cache_bytes() const {
  size_t bytes = 0;
  for (const History& history : histories_) {
    for (const ops::KvCache& cache : history.caches) bytes += cache.bytes();
  }
  return bytes;
}

}  // namespace fuselet::runtime
