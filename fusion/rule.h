// What a fusion rule sees and returns.
#pragma once

#include <set>
#include <variant>

#include "ops/support.h"
#include "runtime/nodes/linear.h"

namespace fuselet::fusion {

using runtime::Node;
using runtime::ValueId;
using NodeId = size_t;

/// Rules copy a linear node for each step that they add, so it must not grow without bound.
inline constexpr size_t kMostJoined = 64;

/// The segment of a linear that produces a value.
struct Source {
  NodeId node;
  const runtime::LinearOp* linear;
  size_t segment;
};

/// The graph while it is rewritten. Nodes keep their ids, which are also an order to run them in.
class View {
 public:
  explicit View(const runtime::Graph& graph);

  const Node& node(NodeId id) const { return nodes_[id]; }
  /// The node's op if it is a `T`, or null.
  template <class T>
  const T* op(std::optional<NodeId> id) const {
    return id ? dynamic_cast<const T*>(nodes_[*id].op.get()) : nullptr;
  }
  /// The same for a node that is one step of this type.
  template <class Step>
  const Step* step(NodeId id) const {
    const auto* step_op = op<runtime::StepOp>(id);
    return step_op != nullptr ? std::get_if<Step>(&step_op->step) : nullptr;
  }

  /// Nothing for an input of the graph.
  std::optional<NodeId> producer(ValueId value) const { return producers_[value]; }
  std::optional<Source> segment_behind(ValueId value) const;
  const std::set<NodeId>& readers(ValueId value) const { return readers_[value]; }
  bool is_output(ValueId value) const { return is_output_[value]; }
  const runtime::Value& value(ValueId value) const { return graph_.values[value]; }

  /// Why `value` must still exist once `reader` no longer reads it, or empty if it need not.
  std::string other_use(ValueId value, NodeId reader) const;

 private:
  friend class Driver;
  void remove(NodeId id);
  void insert(NodeId id, Node node);

  const runtime::Graph& graph_;
  /// A removed node has no op.
  std::vector<Node> nodes_;
  std::vector<std::optional<NodeId>> producers_;
  std::vector<std::set<NodeId>> readers_;
  std::vector<bool> is_output_;
};

struct NoMatch {};

/// The pattern is there, but cannot be fused.
struct Refusal {
  std::string reason;
};

/// One node that replaces several. The driver names it and finds its place in the order.
struct Patch {
  std::vector<NodeId> replaced;
  std::shared_ptr<const runtime::Op> op;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
};

/// A rule is a function `Outcome NAME(const View& graph, NodeId id)` in rules/NAME.cpp, which looks
/// at the graph from the node that it is given.
using Outcome = std::variant<NoMatch, Refusal, Patch>;

}  // namespace fuselet::fusion
