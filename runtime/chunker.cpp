#include "runtime/chunker.h"

namespace fuselet::runtime {

void Chunker::run(const Batch& batch, std::span<const ops::ConstMatrix> inputs,
                  std::span<const ops::Matrix> outputs, size_t chunk_rows, Observer* observer) {
  if (batch.rows(kTokens) <= chunk_rows) return executor_.run(batch, inputs, outputs, observer);
  executor_.expect(batch, chunk_rows);
  written_.assign(outputs.size(), 0);
  starts_.assign(batch.axes(), 0);
  // A chunk is a run of rows: the rest of one sequence, then whole ones, then a part of another.
  for (size_t index = 0, done = 0; index < batch.size();) {
    const size_t first_index = index;
    const bool cuts = batch[index].caches != nullptr;
    chunk_.reset(batch.axes());
    for (size_t room = chunk_rows; room > 0 && index < batch.size();) {
      const size_t length = batch.length(kTokens, index);
      if (!cuts && length > room && room < chunk_rows) break;
      const size_t end = cuts ? std::min(done + room, length) : length;
      Batch::Sequence part = batch[index];
      part.position += done;
      part.wanted = end - std::clamp(length - part.wanted, done, end);
      chunk_.add(part);
      for (Axis axis = 0; axis < batch.axes(); ++axis) {
        chunk_.set_length(axis, chunk_.size() - 1,
                          axis == kTokens ? end - done : batch.length(axis, index));
      }
      room -= std::min(room, end - done);
      done = end < length ? end : 0;
      index += done == 0 ? 1 : 0;
    }
    run_chunk(inputs, outputs, observer);
    starts_[kTokens] += chunk_.rows(kTokens);
    for (Axis axis = kPooled; axis < batch.axes(); ++axis) {
      for (size_t i = first_index; i < index; ++i) starts_[axis] += batch.length(axis, i);
    }
  }
}

void Chunker::run_chunk(std::span<const ops::ConstMatrix> inputs,
                        std::span<const ops::Matrix> outputs, Observer* observer) {
  inputs_.clear();
  outputs_.assign(outputs.begin(), outputs.end());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Axis axis = graph_.shape(graph_.inputs[i].value).axis;
    inputs_.push_back(inputs[i].take_rows(starts_[axis], chunk_.rows(axis)));
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Shape& shape = graph_.shape(graph_.outputs[i].value);
    if (outputs[i].data == nullptr) continue;
    if (shape.is_scores()) {
      outputs_[i] = outputs[i].take_columns(written_[i], chunk_.elements(shape));
      written_[i] += outputs_[i].width;
    } else if (shape.axis == kTokens) {
      outputs_[i] = outputs[i].take_rows(written_[i], chunk_.wanted_rows());
      written_[i] += outputs_[i].rows;
    } else {
      outputs_[i] = outputs[i].take_rows(starts_[shape.axis], chunk_.rows(shape.axis));
    }
  }
  executor_.run(chunk_, inputs_, outputs_, observer);
}

}  // namespace fuselet::runtime
