#include <algorithm>
#include <cmath>

#include "cli/command.h"
#include "ops/quotas.h"
#include "profile/json.h"
#include "runtime/messages.h"

namespace fuselet::cli {
namespace {

struct RunOptions {
  TargetOptions target;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::optional<size_t> tokens;
  std::optional<size_t> step;
};

using Destinations = std::vector<std::pair<std::string, OutputFile*>>;

Json summarize(const Array& array) {
  double sum = 0;
  double squares = 0;
  double least = HUGE_VAL;
  double most = -HUGE_VAL;
  for (const double value : array.values) {
    sum += value;
    squares += value * value;
    least = std::min(least, value);
    most = std::max(most, value);
  }
  const auto count = double(array.values.size());
  return {{"shape", std::vector(array.shape.begin(), array.shape.end())},
          {"mean", sum / count},
          {"rms", std::sqrt(squares / count)},
          {"min", least},
          {"max", most}};
}

void print_summary(const Arrays& results, bool as_json) {
  Json outputs = Json::object();
  for (const auto& [name, array] : results) {
    const Json& summary = outputs[name] = summarize(array);
    if (as_json) continue;
    print(fmt::format("{} {}: mean {:.6g}, rms {:.6g}, min {:.6g}, max {:.6g}\n", printable(name),
                      array.shape.text(), double(summary["mean"]), double(summary["rms"]),
                      double(summary["min"]), double(summary["max"])));
  }
  if (as_json) print(json_text({{"outputs", outputs}}));
}

/// Opens them before the work, so that a bad name or path costs no time.
Destinations open_destinations(const Model& model, const std::vector<std::string>& specs,
                               DistinctFiles& files) {
  Destinations destinations;
  const std::vector<Model::Port> ports = model.outputs();
  for (const std::string& spec : specs) {
    const auto [name, path] = split_assignment("--output", spec);
    index_named("output", name, ports, &Model::Port::name);
    destinations.emplace_back(name, &files.open(path));
  }
  return destinations;
}

/// Refuses a job that cannot fit before any of it is made, with the figure for all of it.
Arrays random_inputs(Session& session, const RunOptions& options) {
  const size_t tokens = options.tokens.value_or(16);
  const std::vector<Model::Port> ports = session.model().inputs();
  std::vector<Input> shapes;
  size_t bytes = 0;
  for (const Model::Port& port : ports) {
    if (port.optional) continue;
    const Dims shape = port.integers ? Dims{tokens} : Dims{tokens, port.features};
    shapes.push_back({port.name, ConstTensor(nullptr, DType::f32, shape)});
    bytes = checked_size(bytes + shape.count() * sizeof(float));
  }
  ops::require_memory(bytes + session.memory_for(shapes, options.step.has_value()), "this run");
  return session.model().random_inputs(tokens, 0, options.target.load_options().seed);
}

void run(const RunOptions& options) {
  require(options.inputs.empty() || !options.tokens, "--tokens is for runs without --input");
  const Model model = fuselet::load(options.target.target(), options.target.load_options());
  DistinctFiles output_files;
  const Destinations destinations = open_destinations(model, options.outputs, output_files);

  const InputFiles input_files(options.inputs);
  std::vector<Input> inputs = input_files.inputs();
  Session session(model);
  const Arrays random = inputs.empty() ? random_inputs(session, options) : Arrays();
  for (const auto& [name, array] : random) inputs.push_back({name, array});
  ops::require_memory(session.memory_for(inputs, options.step.has_value()), "this run");

  Arrays results = session.allocate_outputs(inputs);
  options.step ? session.run_in_steps(*options.step, inputs, results)
               : session.run(inputs, results);

  for (const auto& [name, file] : destinations) write_npy(*file, results.at(name));
  output_files.commit();
  if (model.has_random_weights()) note_random_weights();
  if (destinations.empty() || options.target.json) print_summary(results, options.target.json);
}

}  // namespace

Command run_command() {
  const auto options = std::make_shared<RunOptions>();
  return {"run",
          "Run a target once",
          {"examples/llama_layer.yaml --tokens 16",
           "examples/llama_layer.yaml --weights model.safetensors --prefix model.layers.0. \\\n"
           "      --input x=x.npy --output y=y.npy",
           "examples/llama_layer.yaml --set heads=6 --step 1"},
          options->target.with({
              {"--input", "NAME=F.npy", &options->inputs, "Default: seeded random data"},
              {"--output", "NAME=F.npy", &options->outputs, "Default: print a summary"},
              {"--tokens", "N", &options->tokens, "Of the random data; default: 16"},
              {"--step", "N", &options->step, "Feed N tokens at a time through the KV cache"},
          }),
          [options] { run(*options); }};
}

}  // namespace fuselet::cli
