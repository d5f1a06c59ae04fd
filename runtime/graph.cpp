#include "runtime/graph.h"

#include <algorithm>

#include "runtime/messages.h"
#include "runtime/nodes/kinds.h"

namespace fuselet::runtime {
namespace {

constexpr size_t kMostNodes = 200'000;
constexpr size_t kMostPorts = 1024;
constexpr size_t kMostAxes = 64;
constexpr size_t kWidest = size_t{1} << 24;

ValueId add_value(Graph& graph, const std::string& name, const Shape& shape) {
  require(shape.width > 0 && shape.width <= kWidest,
          "a value has {} features, but must have from 1 to {}", shape.width, kWidest);
  graph.values.push_back({name, shape});
  return graph.values.size() - 1;
}

void require_new(const std::vector<Port>& ports, const std::string& name) {
  require(ports.size() < kMostPorts, "a graph has at most {0} inputs and {0} outputs", kMostPorts);
  require(std::ranges::count(ports, name, &Port::name) == 0, "'{}' is listed twice", name);
}

}  // namespace

std::string Node::label() const { return node_label(place, name); }

Axis Graph::axis(std::string_view name) {
  const Axis axis = std::ranges::find(axes, name) - axes.begin();
  require(axis != kPooled, "an axis needs a name, not a length");
  require(axis < kMostAxes, "a graph has at most {} axes", kMostAxes);
  if (axis == axes.size()) axes.emplace_back(name);
  return axis;
}

ValueId Graph::add_input(const std::string& name, const Shape& shape,
                         std::optional<double> fallback) {
  require_new(inputs, name);
  inputs.push_back({name, add_value(*this, name, shape), fallback});
  return inputs.back().value;
}

ValueId Graph::add_node(const std::string& name, std::string_view kind, std::vector<ValueId> inputs,
                        const Params& attributes, const std::string& place) {
  Node node{.name = name, .inputs = std::move(inputs), .place = place, .origins = {nodes.size()}};
  at(node.label(), [&] {
    require(nodes.size() < kMostNodes, "a graph has at most {} nodes", kMostNodes);
    const Built built = op_kind(kind).make(Operands(*this, node.inputs), attributes);
    node.op = built.op;
    node.outputs = {add_value(*this, name, built.shape)};
  });
  nodes.push_back(std::move(node));
  return nodes.back().outputs[0];
}

void Graph::add_output(const std::string& name, ValueId value) {
  require_new(outputs, name);
  require(shape(value).kind != ValueKind::integers, "the output '{}' must not be integers", name);
  // Each output is written by a node, straight into a buffer of its own.
  const auto holds = [&](const Port& port) { return port.value == value; };
  if (std::ranges::any_of(inputs, holds) || std::ranges::any_of(outputs, holds)) {
    value = add_node(name, "identity", {value}, {});
  }
  outputs.push_back({name, value});
}

void Graph::prune() {
  std::vector<bool> needed(values.size());
  for (const Port& output : outputs) needed[output.value] = true;
  for (size_t i = nodes.size(); i-- > 0;) {
    if (!needed[nodes[i].outputs[0]]) continue;
    for (const ValueId input : nodes[i].inputs) needed[input] = true;
  }
  std::erase_if(nodes, [&](const Node& node) { return !needed[node.outputs[0]]; });
  for (size_t i = 0; i < nodes.size(); ++i) nodes[i].origins = {i};
}

std::string Graph::shape_text(ValueId value) const {
  const Shape& s = shape(value);
  if (s.kind == ValueKind::integers) return fmt::format("int [{}]", axes[s.axis]);
  if (s.is_scores()) return fmt::format("[{}, {}, {}]", s.width, axes[s.axis], axes[s.key_axis]);
  return fmt::format("[{}, {}]", axes[s.axis], s.width);
}

}  // namespace fuselet::runtime
