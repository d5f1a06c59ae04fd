// The commands that look into a graph: explain and check.
#include "cli/command.h"
#include "fuselet/profile.h"
#include "ops/support.h"

namespace fuselet::cli {
namespace {

struct ExplainRequest {
  TargetOptions target;
  Workload workload;
  bool dot = false;
};

void run_explain(const ExplainRequest& request) {
  const auto& [target, workload, dot] = request;
  require(!target.json || !dot, "give --json or --dot, not both");
  const Explanation result = explain(target.target(), target.load_options(), workload);
  print(target.json ? result.json : dot ? result.dot : result.text);
}

struct CheckRequest {
  TargetOptions target;
  std::vector<std::string> inputs;
  std::optional<size_t> tokens;
  std::optional<double> tolerance;
};

void run_check(const CheckRequest& request) {
  const auto& [target, inputs, tokens, tolerance] = request;
  require(inputs.empty() || !tokens, "--tokens is for checks without --input");
  const InputFiles files(inputs);
  CheckOptions options{.inputs = files.inputs(), .tolerance = tolerance};
  if (tokens) options.tokens = *tokens;
  const Check result = check(target.target(), target.load_options(), options);
  if (result.random_weights) note_random_weights();
  print(target.json ? result.json() : result.text());
  if (const Check::Value* first = result.departure()) {
    fail("node '{}' departs from float64", first->node);
  }
}

}  // namespace

Command explain_command() {
  const auto request = std::make_shared<ExplainRequest>();
  return {
      "explain",
      "Show the graph before and after fusion, what was refused, and the arena",
      {"examples/llama_layer.yaml", "examples/bert_block.yaml --tokens 512 --json",
       "examples/llama_layer.yaml --dot | dot -Tsvg > layer.svg"},
      request->target.with({{"--tokens", "N", &request->workload.tokens, "To plan the arena for"},
                            {"--dot", "", &request->dot, "Print the graph for Graphviz"}}),
      [request] { run_explain(*request); }};
}

Command check_command() {
  const auto request = std::make_shared<CheckRequest>();
  return {
      "check",
      "Compare every value with float64, and name the first node that departs",
      {"examples/llama_layer.yaml", "examples/llama_layer.yaml --input x=x.npy --tolerance 1e-6"},
      request->target.with(
          {{"--input", "NAME=F.npy", &request->inputs, "Default: seeded random data"},
           {"--tokens", "N", &request->tokens, "Of the random data; default: 16"},
           {"--tolerance", "E", &request->tolerance,
            "Of the relative error; default: 1e-5 for a block, 1e-4 for a model"}}),
      [request] { run_check(*request); }};
}

}  // namespace fuselet::cli
