#include "models/checkpoint/checkpoint.h"

#include <set>

#include "models/checkpoint/family.h"
#include "models/files/json.h"
#include "models/gguf/file.h"
#include "models/weights/safetensors.h"
#include "runtime/messages.h"

namespace fuselet::models {
namespace {

namespace fs = std::filesystem;

/// A fault in a built-in family's expressions comes from the configuration, so that is named first.
template <class Body>
decltype(auto) configured_by(const fs::path& path, const Body& body) {
  try {
    return at(path.string(), body);
  } catch (const LocatedError& error) {
    if (!std::string_view(error.what()).starts_with("built-in ")) throw;
    throw LocatedError(fmt::format("{}: {}", path.string(), error.what()));
  }
}

Blueprint assemble(const fs::path& path, const Family& family, const Param& config,
                   const Params& settled, const std::shared_ptr<NamedWeights>& weights) {
  Blueprint blueprint{family.build(settled, *weights), weights};
  blueprint.origin = {.path = path, .family = family.name(), .config = config};
  if (const Param length = Param(settled).find("context_length"); !length.is_null()) {
    blueprint.origin.context_length = about("context_length", [&] { return length.size(); });
  }
  blueprint.graph.name = family.name();
  return blueprint;
}

void require_config(const fs::path& folder) {
  if (fs::exists(fs::symlink_status(folder / "config.json"))) return;
  std::set<fs::path> ggufs;
  for (const auto& entry : fs::directory_iterator(folder)) {
    if (entry.path().extension() == ".gguf") ggufs.insert(entry.path());
  }
  fail("{}: there is no config.json, so this is not a model's folder{}", folder.string(),
       ggufs.empty() ? "" : fmt::format("; give a GGUF file, such as {}", ggufs.begin()->string()));
}

Blueprint read_folder(const fs::path& folder, const LoadOptions& options,
                      std::shared_ptr<NamedWeights> weights) {
  require_config(folder);
  return configured_by(folder / "config.json", [&] {
    const Param config = read_json(folder / "config.json");
    const Param type = config.find("model_type");
    require(type.is_text() || !options.family.empty(), "it names no model_type");
    const Family family(options.family, type.is_text() ? type.text() : "", "model_type");
    const Params settled = family.settle(config, options.params);
    if (!weights) weights = open_safetensors(folder, options.prefix);
    return assemble(folder, family, config, settled, weights);
  });
}

/// A tensor that nothing reads is a part of the model that the family does not know of.
void require_all_read(const GgufFile& file, const Family& family, const NamedWeights& weights,
                      const runtime::Graph& graph) {
  std::set<std::string> read;
  for (const std::string& name : family.gguf_values()) read.insert(name);
  for (const std::string& name : weights.copies()) read.insert(name);
  for (const runtime::Node& node : graph.nodes) {
    for (const auto& weight : node.op->weights()) {
      if (const auto name = weights.stored_name(weight.name)) read.insert(*name);
    }
  }
  for (const auto& [name, tensor] : file.tensors()) {
    require(read.contains(name),
            "it has the tensor '{}', which fuselet does not implement in the family {}", name,
            family.name());
  }
}

Blueprint read_gguf(const fs::path& path, const LoadOptions& options) {
  const GgufFile file(path);
  return configured_by(path, [&] {
    Family family(options.family, file.architecture(), "general.architecture");
    const Param config = family.adopt(file);
    const Params settled = family.settle(config, options.params);
    const auto weights = file.weights(options.prefix);
    Blueprint blueprint = assemble(path, family, config, settled, weights);
    if (options.params.empty()) require_all_read(file, family, *weights, blueprint.graph);
    return blueprint;
  });
}

}  // namespace

bool is_checkpoint(const fs::path& path) {
  std::error_code unreadable;
  return fs::is_directory(path, unreadable) || is_gguf(path);
}

Blueprint read_checkpoint(const fs::path& path, const LoadOptions& options,
                          std::shared_ptr<NamedWeights> weights) {
  if (fs::is_directory(path)) return read_folder(path, options, std::move(weights));
  require(!weights, "{}: a GGUF file has its own weights, and takes no others", path.string());
  return read_gguf(path, options);
}

}  // namespace fuselet::models
