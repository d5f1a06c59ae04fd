#include "models/checkpoint/family.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "models/gguf/file.h"
#include "models/yaml/block.h"
#include "models/yaml/embedded.h"
#include "models/yaml/scope.h"

namespace fuselet::models {
namespace {

namespace fs = std::filesystem;

constexpr size_t kLongestLineage = 16;

/// Mappings merge key by key, except that a node which names its op starts afresh.
Yaml::Ptr merge(const Yaml::Ptr& base, const Yaml::Ptr& changes) {
  if (base->kind != Yaml::Kind::map || changes->kind != Yaml::Kind::map ||
      changes->find("op") != nullptr) {
    return changes;
  }
  const auto merged = std::make_shared<Yaml>(*changes);
  merged->entries = base->entries;
  for (const Yaml::Entry& change : changes->entries) {
    const auto same = std::ranges::find(merged->entries, change.key->scalar,
                                        [](const Yaml::Entry& entry) { return entry.key->scalar; });
    if (same == merged->entries.end()) {
      merged->entries.push_back(change);
    } else {
      *same = {change.key, merge(same->value, change.value)};
    }
  }
  return merged;
}

Yaml::Ptr built_in(std::string_view name) {
  const auto file = std::ranges::find(embedded_families(), name, &EmbeddedFile::name);
  if (file == embedded_families().end()) return nullptr;
  return parse_yaml(file->text, fmt::format("built-in {}", name));
}

/// Those whose names begin with an underscore are only there to be extended.
std::string built_in_names() {
  std::vector<std::string_view> names;
  for (const EmbeddedFile& file : embedded_families()) {
    if (!file.name.starts_with('_')) names.push_back(file.name);
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

Yaml::Ptr with_ancestors(const Yaml::Ptr& document, size_t depth) {
  document->allow_only({"name", "extends", "nested_config", "config", "supported", "params",
                        "weights", "inputs", "blocks", "nodes", "outputs", "gguf"},
                       "a family");
  const Yaml* extends = document->find("extends");
  if (extends == nullptr) return document;
  const std::string& name = extends->text("'extends'");
  if (depth == kLongestLineage) extends->fail("this family extends itself");
  const auto file = file_named(name, *document);
  const Yaml::Ptr base = file ? read_yaml(*file) : built_in(name);
  if (!base) {
    extends->fail("there is no family '{}'; there are {}", name, built_in_names());
  }
  return merge(with_ancestors(base, depth + 1), document);
}

std::vector<std::string> names_in(const Yaml& parent, std::string_view key) {
  std::vector<std::string> names;
  for (const Yaml* item : parent.part(key).one_or_more(fmt::format("'{}'", key))) {
    names.push_back(item->text("this"));
  }
  return names;
}

/// The value of one key of `config`. Its type is checked here, so that a mistake is laid to the key
/// and not to some expression that uses it.
Param configured(const std::string& name, const Yaml& spec, const Params& given) {
  Scope::Shared shared;
  const auto read = [&](const Yaml& source) {
    return at(source.place(), [&] { return Scope(shared).value(source); });
  };
  const bool detailed = spec.kind == Yaml::Kind::map;
  if (detailed) spec.allow_only({"default", "nullable"}, "a key of 'config'");
  const Param fallback = read(detailed ? spec.part("default") : spec);
  const bool nullable = fallback.is_null() || read(spec.part("nullable")) == true;

  const Param value = given.contains(name) ? given.at(name) : fallback;
  require(value.is_null() ? nullable : value != "required", "{} is missing or null", name);
  about(name, [&] {
    if (value.is_null()) return;
    if (fallback.is_flag()) value.flag();
    if (fallback.is_number() || fallback == "required") value.number();
    if (fallback.is_text() && fallback != "required") value.text();
  });
  return value;
}

/// A list stands for its items, and a mapping for its keys.
Param::List members(const Param& value) {
  if (!value.is_map()) return value.is_list() ? value.list() : Param::List{value};
  Param::List keys;
  for (const auto& [key, item] : value.map()) keys.emplace_back(key);
  return keys;
}

void require_supported(const std::string& name, const Param& value, const Param& allowed) {
  if (value.is_null() || allowed == "any") return;
  const Param::List choices = members(allowed);
  for (const Param& item : members(value)) {
    if (std::ranges::count(choices, item) > 0) continue;
    std::vector<std::string> shown;
    for (const Param& choice : choices) shown.push_back(choice.show());
    fail("{} is {}, which fuselet does not implement{}", name,
         (value.is_list() ? item : value).show(),
         allowed.is_null() ? "" : fmt::format("; it can be {}", fmt::join(shown, ", ")));
  }
}

}  // namespace

Family::Family(const fs::path& file, const std::string& name, std::string_view what)
    : name_(file.empty() ? name : file.stem().string()) {
  const Yaml::Ptr own = !file.empty()           ? read_yaml(file)
                        : name.starts_with('_') ? nullptr
                                                : built_in(name);
  require(own != nullptr,
          "{} is '{}', which fuselet does not implement; it has {}, and --family takes your own",
          what, name, built_in_names());
  if (const Yaml* given = own->find("name")) name_ = given->text("'name'");
  document_ = with_ancestors(own, 0);
  document_->part("weights").allow_only({"prefixes", "names", "tied"}, "'weights'");
  document_->part("gguf").allow_only({"config", "params", "values", "names"}, "'gguf'");
}

std::vector<std::string> Family::gguf_values() const {
  return names_in(document_->part("gguf"), "values");
}

Param Family::adopt(const GgufFile& file) {
  require(document_->find("gguf") != nullptr,
          "fuselet does not read GGUF files of the family {}; give the model's folder", name_);
  naming_ = "gguf";
  const std::string prefix = file.architecture() + ".";
  Params keys;
  Params shapes;
  Params values;
  for (const std::string& key : file.keys()) {
    if (key.starts_with(prefix)) keys[key.substr(prefix.size())] = file.find(key);
  }
  for (const auto& [name, tensor] : file.tensors()) {
    shapes[name] = Param::List(tensor.shape.begin(), tensor.shape.end());
  }
  for (const std::string& name : gguf_values()) {
    if (file.tensors().contains(name)) values[name] = file.numbers(name);
  }
  gguf_names_ = {{"key", keys}, {"shape", shapes}, {"values", values}};

  Scope::Shared shared;
  Scope scope(shared);
  for (const auto& [name, value] : gguf_names_) scope.set(name, value);
  Params config;
  for (const auto& [key, source] : document_->part("gguf").section("config")) {
    config[key->scalar] =
        about(key->scalar, [&, &source = source] { return scope.value(*source); });
  }
  return config;
}

Params Family::settle(const Param& config, const Params& overrides) const {
  Params given = config.map();
  if (const Yaml* key = document_->find("nested_config")) {
    const Param nested = config.find(key->text("'nested_config'"));
    if (!nested.is_null()) {
      for (const auto& [name, value] : nested.map()) given[name] = value;
    }
  }

  Scope::Shared shared;
  Scope scope(shared);
  for (const auto& [key, source] : document_->section("config")) {
    const std::string& name = key->scalar;
    scope.set(name, overrides.contains(name) ? Param() : configured(name, *source, given));
  }
  scope.define(document_->section("params"));
  for (const auto& [name, value] : gguf_names_) scope.set(name, value);
  if (!gguf_names_.empty()) scope.define(document_->part("gguf").section("params"));
  for (const auto& [name, value] : overrides) scope.replace(name, value, true);

  for (const auto& [key, source] : document_->section("supported")) {
    const Param allowed =
        at(source->place(), [&, &source = source] { return scope.value(*source); });
    require_supported(key->scalar, scope.find(key->scalar).value_or(given[key->scalar]), allowed);
  }
  Params settled;
  for (const std::string& name : scope.known()) {
    if (!gguf_names_.contains(name)) settled[name] = scope.find(name).value_or(Param());
  }
  return settled;
}

runtime::Graph Family::build(const Params& settled, NamedWeights& weights) const {
  const Yaml& naming = document_->part(naming_);
  NamedWeights::Spellings spellings{names_in(naming, "prefixes")};
  for (const auto& [ours, theirs] : naming.section("names")) {
    spellings.parts[ours->scalar] = theirs->text("the other name");
  }
  weights.allow(std::move(spellings));

  Preset preset{settled};
  if (Param(settled).find("tie_word_embeddings") == true) {
    for (const auto& [head, source] : document_->part("weights").section("tied")) {
      const std::string& table = source->text("the weight that it is tied to");
      // Like transformers, prefer a head that is stored and differs.
      if (!weights.stored_name(head->scalar) || weights.are_equal(head->scalar, table)) {
        preset.weight_names[head->scalar] = table;
      } else if (!weights.stored_name(table)) {
        preset.weight_names[table] = head->scalar;
      }
    }
  }

  Yaml block = *document_;
  std::erase_if(block.entries, [](const Yaml::Entry& entry) {
    return std::ranges::count(std::array{"inputs", "blocks", "nodes", "outputs"},
                              entry.key->scalar) == 0;
  });
  return build_graph(block, {}, preset);
}

}  // namespace fuselet::models
