#include <algorithm>

#include "fuselet/profile.h"
#include "models/boundary.h"
#include "models/loader.h"
#include "ops/quotas.h"
#include "profile/lines.h"
#include "runtime/executor.h"
#include "runtime/interpreter.h"

namespace fuselet {
namespace {

using runtime::Values;

/// Shows each node to `body`, with its operands, as soon as it has run.
template <class Body>
void watch(const Model& model, const std::vector<Input>& inputs, const Body& body) {
  struct Watcher final : runtime::Observer {
    Watcher(const runtime::Graph& graph, const Body& body) : graph(graph), body(body) {}
    void after(size_t node, const runtime::Frame& frame) override {
      body(graph.nodes[node], frame);
    }
    const runtime::Graph& graph;
    const Body& body;
  } watcher(model.compiled().graph(), body);
  Session session(model);
  Arrays outputs = session.allocate_outputs(inputs);
  session.run(inputs, outputs, {.observer = &watcher});
}

/// Takes the inputs from a real pass, which has checked them and filled in the defaults.
std::vector<Values> reference_values(const models::Blueprint& blueprint, const Model& unfused,
                                     const std::vector<Input>& inputs) {
  const std::vector<runtime::Port>& ports = blueprint.graph.inputs;
  std::vector<Values> wide(ports.size());
  size_t bytes = 0;
  size_t sequences = 0;
  watch(unfused, inputs, [&](const runtime::Node& node, const runtime::Frame& frame) {
    // A large batch comes in several passes.
    if (&node == unfused.compiled().graph().nodes.data()) sequences += frame.batch.size();
    bytes += frame.outputs[0].rows * frame.outputs[0].width * sizeof(double);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const size_t port =
          std::ranges::find(ports, node.inputs[i], &runtime::Port::value) - ports.begin();
      if (port < ports.size()) wide[port] = ops::reference::widen(frame.inputs[i]);
    }
  });
  require(sequences <= 1, "check takes one sequence, but has {}", sequences);
  ops::require_memory(bytes, "the float64 reference");
  return runtime::interpret(blueprint.graph, *blueprint.weights, wide);
}

}  // namespace

Check check(const Target& target, const LoadOptions& load, const CheckOptions& options) {
  return boundary([&] {
    models::Loader loader(target, load);
    const Model fused = loader.compile();
    const Model unfused = loader.compile_unfused();
    std::vector<Input> inputs = options.inputs;
    require(!inputs.empty() || options.tokens > 0, "there must be at least one token to check");
    const Arrays random =
        inputs.empty() ? fused.random_inputs(options.tokens, 0, load.seed) : Arrays();
    for (const auto& [name, array] : random) inputs.push_back({name, array});
    const std::vector<Values> expected = reference_values(loader.blueprint(), unfused, inputs);

    Check result{fused.name(), std::string(Session(fused).isa()), fused.has_random_weights(),
                 options.tolerance.value_or(fused.origin().family.empty() ? 1e-5 : 1e-4)};
    const auto compare = [&](const Model& model) {
      watch(model, inputs, [&](const runtime::Node& node, const runtime::Frame& frame) {
        for (size_t i = 0; i < node.outputs.size(); ++i) {
          const Values& reference = expected[node.outputs[i]];
          const Values flat = ops::reference::widen(frame.outputs[i]);  // scores are one long row
          const Eigen::Map<const Values> actual(flat.data(), reference.rows(), reference.cols());
          result.values.push_back({loader.blueprint().graph.values[node.outputs[i]].name, node.name,
                                   node.op->describe(), node.place, &model == &fused,
                                   ops::reference::relative_error(actual, reference)});
        }
      });
    };
    compare(unfused);
    if (load.fuse) compare(fused);
    return result;
  });
}

const Check::Value* Check::departure() const {
  const auto found =
      std::ranges::find_if(values, [&](const Value& value) { return !(value.error <= tolerance); });
  return found != values.end() ? &*found : nullptr;
}

std::string Check::text() const {
  profiler::Lines lines;
  lines.add("{} on {}, against float64", name, isa);
  for (const bool fused : {false, true}) {
    std::vector<Value> side;
    std::ranges::copy_if(values, std::back_inserter(side),
                         [&](const Value& value) { return value.fused == fused; });
    if (side.empty()) continue;
    const Value& worst = *std::ranges::max_element(side, {}, &Value::error);
    lines.add("{:<8} {} values; the largest error is {:.2g}, in '{}'", fused ? "fused" : "unfused",
              side.size(), worst.error, worst.name);
  }
  if (const Value* first = departure()) {
    lines.add("The first to depart is '{}' in the {} graph, by {:.2g} where {:g} is allowed:",
              first->name, first->fused ? "fused" : "unfused", first->error, tolerance);
    lines.add("  {}, {}", node_label(first->place, first->node), first->op);
  } else {
    lines.add("Every value is within {:g}.", tolerance);
  }
  return lines.text;
}

}  // namespace fuselet
