#include "fuselet/builder.h"

#include "models/yaml/block.h"
#include "ops/support.h"

namespace fuselet {

Value Value::operator()(const std::string& op, const Params& attributes) const {
  return (*this)(op, {}, attributes);
}

Value Value::operator()(const std::string& op, const std::vector<Value>& others,
                        const Params& attributes) const {
  std::vector<size_t> inputs{id_};
  for (const Value& other : others) {
    require(other.graph_ == graph_, "{}: its inputs come from different builders", op);
    inputs.push_back(other.id_);
  }
  const std::string name = fmt::format("{}{}", op, graph_->nodes.size());
  return {graph_, models::add_use(*graph_, name, op, inputs, attributes)};
}

Value Value::named(const std::string& name) const {
  graph_->values[id_].name = name;
  for (auto node = graph_->nodes.rbegin(); node != graph_->nodes.rend(); ++node) {
    if (node->outputs[0] != id_) continue;
    node->name = name;
    break;
  }
  return *this;
}

size_t Value::features() const { return graph_->shape(id_).width; }

Builder::Builder(const std::string& name) : graph_(std::make_shared<runtime::Graph>()) {
  graph_->name = name;
}

Value Builder::input(const std::string& name, size_t features, const std::string& axis) {
  return {graph_, graph_->add_input(name, {.width = features, .axis = graph_->axis(axis)})};
}

Value Builder::integer_input(const std::string& name, const std::string& axis) {
  return {graph_, graph_->add_input(name, {runtime::ValueKind::integers, 1, graph_->axis(axis)})};
}

void Builder::output(const std::string& name, const Value& value) {
  require(value.graph_ == graph_, "the output '{}' comes from another builder", name);
  graph_->add_output(name, value.id_);
  Value(graph_, graph_->outputs.back().value).named(name);
}

}  // namespace fuselet
