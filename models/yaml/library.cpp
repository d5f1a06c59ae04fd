#include "models/yaml/library.h"

#include "models/yaml/embedded.h"
#include "runtime/nodes/kinds.h"

namespace fuselet::models {

std::optional<Block> Library::find(const std::string& name, const Block& user) {
  const Yaml* blocks = user.document->find("blocks");
  if (const Yaml* own = blocks != nullptr ? blocks->find(name) : nullptr) {
    return Block{own, user.document, user.built_in};
  }
  for (const EmbeddedFile& file : embedded_blocks()) {
    if (file.name != name) continue;
    Yaml::Ptr& root = files_[name];
    if (!root) root = parse_yaml(file.text, "built-in " + name);
    return Block{root.get(), root.get(), true};
  }
  if (!name.ends_with(".yaml") && !name.ends_with(".yml")) return std::nullopt;
  const auto path =
      (std::filesystem::path(*user.document->file).parent_path() / name).lexically_normal();
  Yaml::Ptr& root = files_[path.string()];
  require(root || std::filesystem::is_regular_file(path), "there is no file '{}'", path.string());
  if (!root) root = read_yaml(path);
  return Block{root.get(), root.get()};
}

std::vector<std::string> Library::names(const Block& user) {
  std::vector<std::string> names;
  for (const runtime::OpKind& kind : runtime::op_kinds()) names.emplace_back(kind.name);
  for (const EmbeddedFile& file : embedded_blocks()) names.emplace_back(file.name);
  if (const Yaml* blocks = user.document->find("blocks")) {
    for (const Yaml::Entry& entry : blocks->map("'blocks'")) names.push_back(entry.key->scalar);
  }
  return names;
}

}  // namespace fuselet::models
