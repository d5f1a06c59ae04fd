#include "models/loader.h"

#include "models/boundary.h"
#include "models/checkpoint/checkpoint.h"
#include "models/checkpoint/hub.h"
#include "models/quantize.h"
#include "models/weights/random.h"
#include "models/weights/safetensors.h"
#include "models/yaml/block.h"

namespace fuselet {
namespace models {
namespace {

runtime::Graph read_graph(const Target& target, const LoadOptions& options) {
  const Overloaded read{
      [&](const std::filesystem::path& path) {
        require(path.extension() != ".safetensors",
                "{}: this holds weights alone; give the model's folder, or a block file and this "
                "as its weights",
                path.string());
        require(path.filename() != "config.json", "{}: give the folder that holds this file",
                path.string());
        return build_graph(*read_yaml(path), options.params);
      },
      [&](const Target::Yaml& yaml) {
        return build_graph(*parse_yaml(yaml.text, yaml.name), options.params);
      },
      [&](const Builder& builder) {
        require(options.params.empty(), "a block that was built in C++ has no params");
        runtime::Graph graph = builder.graph();
        require(!graph.outputs.empty(), "the block '{}' has no output", graph.name);
        graph.prune();
        return graph;
      }};
  return std::visit(read, target.source);
}

/// Null if the options give none.
std::shared_ptr<NamedWeights> given_weights(const LoadOptions& options) {
  if (!options.weights.empty()) {
    require(options.tensors.empty(), "give weights in a file or in memory, not both");
    return open_safetensors(locate(options.weights), options.prefix);
  }
  if (options.tensors.empty()) return nullptr;
  auto weights = std::make_shared<NamedWeights>("the given tensors", options.prefix);
  for (const auto& [name, tensor] : options.tensors) {
    weights->add(name, [tensor = tensor] { return runtime::StoredWeight{tensor}; });
  }
  return weights;
}

Blueprint read_blueprint(const Target& target, const LoadOptions& options) {
  if (const auto* given = std::get_if<std::filesystem::path>(&target.source)) {
    const std::filesystem::path path = locate(*given);
    if (is_checkpoint(path)) return read_checkpoint(path, options, given_weights(options));
  }
  require(options.family.empty(), "a family is for a model folder or a GGUF file, not for a block");
  Blueprint blueprint{read_graph(target, options), given_weights(options)};
  if (!blueprint.weights) {
    blueprint.weights = std::make_shared<RandomWeights>(options.prefix, options.seed);
    blueprint.random_weights = true;
  }
  return blueprint;
}

}  // namespace

Loader::Loader(const Target& target, const LoadOptions& options)
    : defaults_{.threads = options.threads, .isa = options.isa},
      context_(defaults_),
      blueprint_(read_blueprint(target, options)),
      disabled_(options.fuse ? options.disabled_rules : fusion::rule_names()),
      store_(*blueprint_.weights, context_, choose_formats(blueprint_.graph, options.quantize)) {
  context_.watch(options.cancel);
}

Model Loader::compile(std::span<const std::string> disabled_rules) {
  fusion::Fused fused = fusion::fuse(blueprint_.graph, disabled_rules);
  runtime::Program program(std::move(fused.graph), blueprint_.graph, store_);
  return Model(
      std::make_shared<const Compiled>(Compiled{std::move(program), std::move(fused.decisions),
                                                blueprint_.random_weights && store_.bytes() > 0,
                                                store_.bytes(), defaults_, blueprint_.origin}));
}

}  // namespace models

Model load(const Target& target, const LoadOptions& options) {
  return boundary([&] { return models::Loader(target, options).compile(); });
}

}  // namespace fuselet
