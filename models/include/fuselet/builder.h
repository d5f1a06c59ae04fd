#pragma once

#include <memory>

#include "fuselet/param.h"

namespace fuselet {

namespace runtime {
struct Graph;
}

/// A value of a graph that is being built.
class Value {
 public:
  /// Applies an op or a block to this value, with the attributes that it takes in YAML.
  Value operator()(const std::string& op, const Params& attributes = {}) const;
  /// The same with more inputs, which follow this one.
  Value operator()(const std::string& op, const std::vector<Value>& others,
                   const Params& attributes) const;

  Value operator+(const Value& other) const { return (*this)("add", {other}, {}); }
  Value operator*(const Value& other) const { return (*this)("mul", {other}, {}); }

  /// Names it in messages and reports.
  Value named(const std::string& name) const;
  size_t features() const;

 private:
  friend class Builder;
  Value(std::shared_ptr<runtime::Graph> graph, size_t id) : graph_(std::move(graph)), id_(id) {}

  std::shared_ptr<runtime::Graph> graph_;
  size_t id_;
};

/// Describes a block in C++. Each mistake throws at the call that makes it.
///
///     Builder block("ffn");
///     auto x = block.input("x", 576);
///     auto h = x("rms_norm", {{"weight", "norm.weight"}});
///     block.output("y", x + h("gated_ffn", {{"width", 1536}}));
///     auto model = load(block);
class Builder {
 public:
  explicit Builder(const std::string& name = "block");

  Value input(const std::string& name, size_t features, const std::string& axis = "tokens");
  Value integer_input(const std::string& name, const std::string& axis = "tokens");
  void output(const std::string& name, const Value& value);

  const runtime::Graph& graph() const { return *graph_; }

 private:
  std::shared_ptr<runtime::Graph> graph_;
};

}  // namespace fuselet
