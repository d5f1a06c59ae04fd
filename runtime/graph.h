// The IR: values with shapes, and nodes in an order in which they can run.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "fuselet/param.h"

namespace fuselet::runtime {

class Op;
using ValueId = size_t;

/// A dimension whose length is chosen at run time, for each sequence.
using Axis = size_t;
inline constexpr Axis kTokens = 0;
/// One row for each sequence, as pooling gives.
inline constexpr Axis kPooled = 1;

enum class ValueKind : uint8_t { features, integers, scores };

/// Features are [axis, width]; integers are [axis]; scores are [width heads, axis, key_axis].
struct Shape {
  ValueKind kind = ValueKind::features;
  size_t width = 1;
  Axis axis = kTokens;
  Axis key_axis = kTokens;

  bool is_scores() const { return kind == ValueKind::scores; }
  bool operator==(const Shape&) const = default;
};

struct Value {
  std::string name;
  Shape shape;
};

struct Node {
  std::string name;
  std::shared_ptr<const Op> op;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  /// Where the user wrote it, as "file:line".
  std::string place;
  /// The nodes of the unfused graph that it stands for, in order.
  std::vector<size_t> origins;

  /// The place and the name, for messages.
  std::string label() const;
};

struct Port {
  std::string name;
  ValueId value = 0;
  /// An input that has one may be left out, and is then filled with it.
  std::optional<double> fallback;
};

struct Graph {
  std::string name;
  std::vector<std::string> axes{"tokens", "1"};
  std::vector<Value> values;
  std::vector<Node> nodes;
  std::vector<Port> inputs;
  std::vector<Port> outputs;

  /// Finds or adds the axis.
  Axis axis(std::string_view name);
  ValueId add_input(const std::string& name, const Shape& shape,
                    std::optional<double> fallback = {});
  /// Adds a node of one of op_kinds(), and infers its shape.
  ValueId add_node(const std::string& name, std::string_view kind, std::vector<ValueId> inputs,
                   const Params& attributes, const std::string& place = "");
  void add_output(const std::string& name, ValueId value);
  /// Drops the nodes that no output needs.
  void prune();

  const Shape& shape(ValueId value) const { return values[value].shape; }
  /// As in "[tokens, 576]".
  std::string shape_text(ValueId value) const;
};

}  // namespace fuselet::runtime
