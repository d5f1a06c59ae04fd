#include "models/yaml/library.h"

#include "models/yaml/embedded.h"
#include "runtime/nodes/kinds.h"

namespace fuselet::models {

std::optional<Block> Library::find(const std::string& name, const Block& user) {
  if (const Yaml* own = user.document->part("blocks").find(name)) {
    return Block{own, user.document, user.built_in};
  }
  for (const EmbeddedFile& file : embedded_blocks()) {
    if (file.name != name) continue;
    Yaml::Ptr& root = files_[name];
    if (!root) root = parse_yaml(file.text, "built-in " + name);
    return Block{root.get(), root.get(), true};
  }
  const auto file = file_named(name, *user.document);
  if (!file) return std::nullopt;
  const auto path = file->lexically_normal();
  Yaml::Ptr& root = files_[path.string()];
  require(root || std::filesystem::is_regular_file(path), "there is no file '{}'", path.string());
  if (!root) root = read_yaml(path);
  return Block{root.get(), root.get()};
}

void Library::refuse_unknown(const std::string& name, const Block& user) {
  std::vector<std::string> names;
  for (const runtime::OpKind& kind : runtime::op_kinds()) names.emplace_back(kind.name);
  for (const EmbeddedFile& file : embedded_blocks()) names.emplace_back(file.name);
  for (const auto& own : user.document->section("blocks")) names.push_back(own.key->scalar);
  fail("unknown op '{}'{}", name, suggest(name, names));
}

}  // namespace fuselet::models
