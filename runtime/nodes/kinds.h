// The ops that users can write: their names, attributes and shape rules.
#pragma once

#include "runtime/messages.h"
#include "runtime/op.h"

namespace fuselet::runtime {

/// The inputs of a node that is being built. Each accessor checks the input's kind.
class Operands {
 public:
  Operands(const Graph& graph, std::span<const ValueId> values) : graph_(graph), values_(values) {}

  size_t size() const { return values_.size(); }
  const Shape& any(size_t index) const { return graph_.shape(values_[index]); }
  const Shape& features(size_t index) const;
  const Shape& integers(size_t index) const;
  const Shape& scores(size_t index) const;
  /// Features or scores.
  const Shape& floats(size_t index) const;

  /// Fails with "'x' is [tokens, 4], but must <requirement>" unless it holds.
  void expect(size_t index, bool holds, std::string_view requirement) const;
  void expect_axis(size_t index, Axis axis) const;
  /// One feature for each row of the axis, of which 0 hides the row.
  void expect_keep(size_t index, Axis axis) const;
  /// How many heads of `head_dim` features the input has.
  size_t heads(size_t index, size_t head_dim) const;
  std::string text(size_t index) const;

 private:
  const Graph& graph_;
  std::span<const ValueId> values_;
};

/// A node's attributes, with defaults filled in. Errors name the attribute.
class Attributes {
 public:
  explicit Attributes(Params values) : values_(std::move(values)) {}

  const Param& get(std::string_view name) const { return values_.find(name)->second; }
  bool has(std::string_view name) const { return !get(name).is_null(); }
  bool flag(std::string_view name) const;
  /// Finite, in float32 too.
  double number(std::string_view name) const;
  /// A list of `count` such numbers, one for each `what`.
  std::vector<double> numbers(std::string_view name, size_t count, std::string_view what) const;
  double positive(std::string_view name) const;
  size_t size(std::string_view name, size_t least = 1) const;
  std::string text(std::string_view name) const;
  /// The index of its text among the options.
  size_t choice(std::string_view name, const std::vector<std::string>& options) const;
  /// The gain or bias that it names, if it names one. `bias: true` stands for the name of
  /// `weight`, ending in "bias" instead.
  std::optional<WeightRef> vector(std::string_view name, WeightRole role, size_t size) const;

 private:
  Params values_;
};

/// How YAML spells an attribute. Text and the names of weights are taken as written.
enum class Spelling : uint8_t { expression, text, weight };

struct AttributeSpec {
  std::string_view name;
  /// None makes it required. Null makes it optional.
  std::optional<Param> fallback;
  Spelling spelling = Spelling::expression;
};
inline AttributeSpec text_attribute(std::string_view name, Param fallback) {
  return {name, std::move(fallback), Spelling::text};
}
inline AttributeSpec weight_attribute(std::string_view name, std::optional<Param> fallback = {}) {
  return {name, std::move(fallback), Spelling::weight};
}

struct Built {
  std::shared_ptr<const Op> op;
  Shape shape;
};

struct OpKind {
  std::string_view name;
  size_t least_inputs;
  size_t most_inputs;
  std::vector<AttributeSpec> attributes;
  std::function<Built(const Operands&, const Attributes&)> build;

  /// Throws, with a suggestion, if there is none of that name.
  const AttributeSpec& attribute(std::string_view name) const;
  Built make(const Operands& operands, const Params& attributes) const;
};

const std::vector<OpKind>& op_kinds();
/// Throws, with a suggestion, if there is none of that name.
const OpKind& op_kind(std::string_view name);

}  // namespace fuselet::runtime
