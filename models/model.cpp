#include "fuselet/model.h"

#include <algorithm>
#include <cmath>

#include "models/loader.h"
#include "models/weights/random.h"

namespace fuselet {
namespace {

using runtime::Graph;

std::vector<Model::Port> describe(const Graph& graph, const std::vector<runtime::Port>& ports) {
  std::vector<Model::Port> described;
  for (const runtime::Port& port : ports) {
    const runtime::Shape& shape = graph.shape(port.value);
    described.push_back({port.name, graph.shape_text(port.value), shape.width,
                         shape.kind == runtime::ValueKind::integers, port.fallback.has_value()});
  }
  return described;
}

/// A bound under which every reader of an integer input takes it.
size_t id_bound(const Graph& graph, runtime::ValueId input, size_t tokens) {
  size_t bound = SIZE_MAX;
  for (const runtime::Node& node : graph.nodes) {
    if (node.inputs.size() > 1 && node.inputs[1] == input) bound = std::min(bound, tokens);
    if (node.inputs[0] != input) continue;
    for (const auto& table : node.op->weights()) bound = std::min(bound, table.outputs);
  }
  return bound == SIZE_MAX ? tokens : bound;
}

}  // namespace

const std::string& Model::name() const { return compiled_->graph().name; }

const Origin& Model::origin() const { return compiled_->origin; }

std::vector<Model::Port> Model::inputs() const {
  return describe(compiled_->graph(), compiled_->graph().inputs);
}

std::vector<Model::Port> Model::outputs() const {
  return describe(compiled_->graph(), compiled_->graph().outputs);
}

bool Model::has_random_weights() const { return compiled_->random_weights; }
bool Model::is_causal() const { return compiled_->program.step_refusal.empty(); }
bool Model::is_decoder() const {
  return is_causal() &&
         std::ranges::count(compiled_->graph().outputs, "logits", &runtime::Port::name) > 0;
}
size_t Model::weight_bytes() const { return compiled_->weight_bytes; }

Arrays Model::random_inputs(size_t tokens, size_t batch, uint64_t seed) const {
  const Graph& graph = compiled_->graph();
  Arrays arrays;
  for (const runtime::Port& port : graph.inputs) {
    if (port.fallback) continue;
    const runtime::Shape& shape = graph.shape(port.value);
    const bool integers = shape.kind == runtime::ValueKind::integers;
    const std::array sizes{batch, tokens, shape.width};
    Array array(
        Dims(std::span(sizes.begin() + (batch == 0 ? 1 : 0), sizes.end() - (integers ? 1 : 0))));
    models::fill_random("input " + port.name, seed, 0, 1, array.values);
    if (integers) {
      const auto bound = double(id_bound(graph, port.value, tokens));
      for (float& id : array.values)
        id = float(std::floor(std::fmod(std::abs(id) * 12345678.9, bound)));
    }
    arrays.emplace(port.name, std::move(array));
  }
  return arrays;
}

}  // namespace fuselet
