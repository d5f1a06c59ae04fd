// For tests that run blocks. It is all inline, since the support library links the operators alone.
#pragma once

#include <fmt/format.h>

#include "fuselet/session.h"
#include "models/loader.h"
#include "runtime/interpreter.h"
#include "tests/support/support.h"

namespace fuselet::test {

inline constexpr double kBlockTolerance = 1e-5;

inline Target yaml(const std::string& text) { return Target::Yaml{text}; }

/// The LLaMA layer of examples/, small enough for many runs.
inline Model small_llama(LoadOptions options = {}) {
  options.params.insert(
      {{"hidden", 48}, {"heads", 4}, {"kv_heads", 2}, {"head_dim", 12}, {"ffn", 80}});
  return load("examples/llama_layer.yaml", options);
}

inline Arrays run_once(const Model& model, const Arrays& inputs) {
  return Session(model).run(inputs);
}

/// Calls `check(true)` and `check(false)`, and says in any failure which it was.
inline void fused_and_unfused(const std::function<void(bool fuse)>& check) {
  for (const bool fuse : {true, false}) {
    SCOPED_TRACE(fuse ? "fused" : "unfused");
    check(fuse);
  }
}

/// What each node that will run does.
inline std::vector<std::string> ops_of(const Model& model) {
  std::vector<std::string> all;
  std::ranges::transform(model.compiled().graph().nodes, std::back_inserter(all),
                         [](const runtime::Node& node) { return node.op->describe(); });
  return all;
}

inline Array rows_of(const Array& array, size_t first, size_t count) {
  Array part({count, array.shape[1]});
  std::copy_n(array.values.data() + first * array.shape[1], part.values.size(), part.values.data());
  return part;
}

/// The outputs of the unfused graph in float64, for one sequence.
class Float64Outputs {
 public:
  Float64Outputs(const Target& target, const Arrays& inputs, const LoadOptions& options = {}) {
    const models::Loader loader(target, options);
    const runtime::Graph& graph = loader.blueprint().graph;
    std::vector<runtime::Values> given;
    for (const runtime::Port& port : graph.inputs) {
      const Array& array = inputs.at(port.name);
      given.push_back(ops::reference::widen(
          {array.values.data(), array.shape[0], graph.shape(port.value).width}));
    }
    const auto values = runtime::interpret(graph, *loader.blueprint().weights, given);
    for (const runtime::Port& port : graph.outputs) values_[port.name] = values[port.value];
  }

  void expect_near(const Arrays& actual) const {
    for (const auto& [name, expected] : values_) {
      EXPECT_LE(relative_error(actual.at(name), expected), kBlockTolerance) << name;
    }
  }

 private:
  std::map<std::string, runtime::Values> values_;
};

inline void expect_same_bits(const Arrays& actual, const Arrays& expected) {
  ASSERT_EQ(actual.size(), expected.size());
  for (const auto& [name, array] : expected) EXPECT_TRUE(same_bits(actual.at(name), array)) << name;
}

}  // namespace fuselet::test
