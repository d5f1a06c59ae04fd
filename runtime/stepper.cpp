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
  outputs_.assign(graph.outputs.size(), {});
  for (size_t first = 0; first < history.position; first += chunk_rows) {
    const size_t rows = std::min(chunk_rows, history.position - first);
    chunk_.reset(batch.axes());
    chunk_.add({.position = first,
                .final_length = history.position + batch.length(kTokens, sequence),
                .caches = history.caches.data()});
    for (Axis axis = 0; axis < batch.axes(); ++axis) {
      chunk_.set_length(axis, 0, axis == kTokens ? rows : batch.length(axis, sequence));
    }
    inputs_.clear();
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Axis axis = graph.shape(graph.inputs[i].value).axis;
      const ops::ConstMatrix kept(history.inputs[i].data(), inputs[i].dtype, history.position,
                                  inputs[i].width, inputs[i].width);
      inputs_.push_back(axis == kTokens ? kept.take_rows(first, rows)
                                        : inputs[i].take_rows(starts_[axis], chunk_.rows(axis)));
    }
    executor_.run(chunk_, inputs_, outputs_);
  }
}

void Stepper::step(const Batch& batch, std::span<const ops::ConstMatrix> inputs,
                   std::span<const ops::Matrix> outputs, size_t chunk_rows, Observer* observer) {
  ops::require_memory(cache_growth(batch), "the KV cache");
  match_sequences(batch.size());
  if (!program_.switch_lengths.empty()) cross_switches(batch, inputs, chunk_rows);
  const Graph& graph = program_.graph;
  starts_.assign(batch.axes(), 0);
  size_t wanted_start = 0;
  // A chunk is a run of rows: the rest of one sequence, then whole ones, then a part of another.
  for (size_t sequence = 0, done = 0; sequence < batch.size();) {
    const size_t first_sequence = sequence;
    chunk_.reset(batch.axes());
    for (size_t room = chunk_rows; room > 0 && sequence < batch.size();) {
      const size_t length = batch.length(kTokens, sequence);
      const size_t taken = std::min(room, length - done);
      const size_t first_wanted = std::max(done, length - batch[sequence].wanted);
      History& history = histories_[sequence];
      chunk_.add({.position = history.position + done,
                  .final_length = history.position + length,
                  .wanted = done + taken - std::min(first_wanted, done + taken),
                  .caches = history.caches.data()});
      for (Axis axis = 0; axis < batch.axes(); ++axis) {
        chunk_.set_length(axis, chunk_.size() - 1,
                          axis == kTokens ? taken : batch.length(axis, sequence));
      }
      room -= taken;
      done = done + taken < length ? done + taken : 0;
      sequence += done == 0 ? 1 : 0;
    }

    inputs_.clear();
    outputs_.clear();
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Axis axis = graph.shape(graph.inputs[i].value).axis;
      inputs_.push_back(inputs[i].take_rows(starts_[axis], chunk_.rows(axis)));
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Axis axis = graph.shape(graph.outputs[i].value).axis;
      outputs_.push_back(outputs[i].data == nullptr ? outputs[i]
                         : axis == kTokens
                             ? outputs[i].take_rows(wanted_start, chunk_.wanted_rows())
                             : outputs[i].take_rows(starts_[axis], chunk_.rows(axis)));
    }
    executor_.run(chunk_, inputs_, outputs_, observer);

    wanted_start += chunk_.wanted_rows();
    starts_[kTokens] += chunk_.rows(kTokens);
    for (Axis axis = kPooled; axis < batch.axes(); ++axis) {
      for (size_t i = first_sequence; i < sequence; ++i) starts_[axis] += batch.length(axis, i);
    }
  }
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
  chunk_.reset(batch.axes());
  for (size_t i = 0; i < batch.size(); ++i) {
    const size_t end = round_up(position(i) + batch.length(kTokens, i), kLeastKeys);
    grows |= end > round_up(position(i), kLeastKeys);
    chunk_.add({.position = end, .caches = &any});
  }
  if (!grows) return 0;
  double bytes = 0;
  for (size_t i = 0; i < program_.kernels.size(); ++i) {
    const Op& op = *program_.graph.nodes[i].op;
    const bool narrow = program_.kernels[i].precision == Precision::int16;
    if (op.remembers()) bytes += op.cost(chunk_).cache_bytes / (narrow ? 2 : 1);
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
