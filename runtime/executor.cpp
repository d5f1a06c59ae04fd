#include "runtime/executor.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "ops/quotas.h"
#include "runtime/messages.h"

namespace fuselet::runtime {
namespace {

// Floats and integers alike.
constexpr size_t kElementBytes = 4;

std::vector<bool> ports_of(const Graph& graph) {
  std::vector<bool> is_port(graph.values.size());
  for (const Port& input : graph.inputs) is_port[input.value] = true;
  for (const Port& output : graph.outputs) is_port[output.value] = true;
  return is_port;
}

}  // namespace

ArenaPlan::ArenaPlan(const Program& program, const ops::Context& context, const Extent& extent,
                     const std::vector<bool>& external)
    : leases(program.graph.values.size()) {
  const Graph& graph = program.graph;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const ValueId value : graph.nodes[i].outputs) {
      if (external[value]) continue;
      leases[value] = {extent.elements(graph.shape(value)) * kElementBytes, i,
                       program.last_use[value]};
    }
    const Kernel& kernel = program.kernels[i];
    leases.push_back({kernel.workspace ? kernel.workspace(context, extent) : 0, i, i});
  }
  for (const ValueId value : program.carried) {
    leases.push_back({extent.picked_rows * graph.shape(value).width * kElementBytes, program.tail,
                      program.last_use[value]});
  }
  for (const auto& [angles, first, last] : program.shared_angles) {
    leases.push_back(
        {extent.rows[angles.use().axis] * angles.width() * kElementBytes, first, last});
  }
  bytes = plan_arena(leases);
}

Executor::Executor(const Program& program, const ops::Context& context)
    : program_(program),
      graph_(program.graph),
      context_(context),
      external_(ports_of(graph_)),
      places_(graph_.values.size()) {}

ArenaPlan Executor::plan_for(const Batch& batch, size_t chunk_rows) const {
  Extent extent;
  extent.cover(batch, chunk_rows);
  return {program_, context_, extent, ports_of(graph_)};
}

void Executor::run(const Batch& batch, std::span<const ops::ConstMatrix> inputs,
                   std::span<const ops::Matrix> outputs, Observer* observer) {
  const bool picking = batch.wanted_rows() < batch.rows(kTokens);
  place_values(batch, inputs, outputs, picking);
  sequences_.resize(batch.size());
  run_nodes(0, program_.tail, batch, observer);
  if (picking) pick_wanted_rows(batch, outputs);
  run_nodes(program_.tail, graph_.nodes.size(), picking ? picked_ : batch, observer);
}

void Executor::place_values(const Batch& batch, std::span<const ops::ConstMatrix> inputs,
                            std::span<const ops::Matrix> outputs, bool picking) {
  const auto in_place = [&](size_t output) {
    const ValueId value = graph_.outputs[output].value;
    return outputs[output].data != nullptr &&
           !(picking && std::ranges::count(program_.carried, value) > 0);
  };
  planned_ &= !extent_.cover(batch);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const ValueId value = graph_.outputs[i].value;
    const bool empty = (picking && program_.born[value] >= program_.tail &&
                        graph_.shape(value).axis == kTokens && batch.wanted_rows() == 0);
    if (in_place(i) || empty || !external_[value]) continue;
    external_[value] = false;
    planned_ = false;
  }
  if (!planned_) {
    // A batch that cannot be planned for must not bind those that follow it.
    const Extent extent = std::exchange(extent_, {});
    plan_ = {program_, context_, extent, external_};
    if (plan_.bytes > arena_.size()) {
      arena_ = {};
      ops::require_memory(plan_.bytes, "the workspace");
      arena_ = ops::Buffer(plan_.bytes);
    }
    extent_ = extent;
    planned_ = true;
  }

  for (ValueId value = 0; value < places_.size(); ++value) {
    places_[value] = {arena_.data() + plan_.leases[value].offset, graph_.shape(value).width};
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    // No node writes to its inputs.
    places_[graph_.inputs[i].value] = {const_cast<void*>(inputs[i].data), inputs[i].stride};
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (in_place(i)) places_[graph_.outputs[i].value] = {outputs[i].data, outputs[i].stride};
  }
}

void Executor::pick_wanted_rows(const Batch& batch, std::span<const ops::Matrix> outputs) {
  picked_ = batch;
  for (size_t i = 0; i < batch.size(); ++i) {
    picked_[i].position += batch.length(kTokens, i) - batch[i].wanted;
    picked_.set_length(kTokens, i, batch[i].wanted);
  }
  const Lease* lease = &plan_.leases[graph_.values.size() + graph_.nodes.size()];
  for (const ValueId value : program_.carried) {
    const ops::Matrix all = view(value, batch);
    places_[value] = {arena_.data() + (lease++)->offset, all.width};
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (graph_.outputs[i].value != value || outputs[i].data == nullptr) continue;
      places_[value] = {outputs[i].data, outputs[i].stride};
    }
    const ops::Matrix wanted = view(value, picked_);
    size_t next = 0;
    batch.for_each(kTokens, [&](size_t sequence, size_t first, size_t rows) {
      for (size_t row = first + rows - batch[sequence].wanted; row < first + rows; ++row) {
        std::memcpy(wanted.row(next++), all.row(row), all.width * kElementBytes);
      }
    });
  }
}

ops::Matrix Executor::view(ValueId value, const Batch& batch) const {
  const Shape& shape = graph_.shape(value);
  const auto [data, stride] = places_[value];
  if (shape.is_scores()) return {static_cast<float*>(data), 1, batch.elements(shape)};
  return {data, shape.kind == ValueKind::integers ? DType::i32 : DType::f32, batch.rows(shape.axis),
          shape.width, stride};
}

ops::Matrix Executor::angles(size_t index, const Batch& batch) {
  const RopeAngles& angles = program_.shared_angles[index].angles;
  const Lease& lease = std::span(plan_.leases).last(angles_filled_.size())[index];
  const ops::Matrix rows(reinterpret_cast<float*>(arena_.data() + lease.offset),
                         batch.rows(angles.use().axis), angles.width());
  if (!angles_filled_[index] && rows.rows > 0) angles.fill(batch, rows);
  angles_filled_[index] = true;
  return rows;
}

void Executor::run_nodes(size_t first, size_t end, const Batch& batch, Observer* observer) {
  angles_filled_.assign(program_.shared_angles.size(), false);
  for (size_t i = first; i < end; ++i) {
    const Node& node = graph_.nodes[i];
    if (observer != nullptr) observer->before(i);
    operands_.clear();
    for (const ValueId value : node.inputs) operands_.push_back(view(value, batch));
    for (const ValueId value : node.outputs) operands_.push_back(view(value, batch));
    for (const size_t index : program_.angles_of[i]) operands_.push_back(angles(index, batch));
    const Lease& workspace = plan_.leases[graph_.values.size() + i];
    const Frame frame{
        .context = context_,
        .batch = batch,
        .inputs = std::span(operands_).first(node.inputs.size()),
        .outputs = std::span(operands_).subspan(node.inputs.size(), node.outputs.size()),
        .angles = std::span(operands_).last(program_.angles_of[i].size()),
        .workspace = {arena_.data() + workspace.offset, workspace.bytes},
        .cache_slot = program_.cache_slots[i],
        .upcoming = program_.upcoming[i],
        .descriptors = &descriptors_,
        .sequences = sequences_};
    try {
      // Empty operands may have no address.
      const auto empty = [](const ops::Matrix& y) { return y.rows * y.width == 0; };
      if (!std::ranges::all_of(frame.outputs, empty)) program_.kernels[i].run(frame);
    } catch (const Error& error) {
      throw LocatedError(fmt::format("{}: {}", node.label(), error.what()));
    }
    if (observer != nullptr) observer->after(i, frame);
  }
}

}  // namespace fuselet::runtime
