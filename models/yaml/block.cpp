#include "models/yaml/block.h"

#include <algorithm>
#include <unordered_map>

#include "models/yaml/library.h"
#include "models/yaml/node_order.h"
#include "models/yaml/scope.h"
#include "runtime/nodes/kinds.h"

namespace fuselet::models {
namespace {

using runtime::Graph;
using runtime::ValueId;

constexpr size_t kMostTurns = 200'000;
constexpr size_t kMostEntries = 1024;
constexpr size_t kDeepestBlocks = 32;

const std::vector<std::string>& node_keys() {
  static const std::vector<std::string> keys{"op", "in", "when", "prefix", "repeat", "index"};
  return keys;
}

bool is_op(const std::string& name) {
  return std::ranges::count(runtime::op_kinds(), name, &runtime::OpKind::name) > 0;
}

/// An op or a block, with all that one entry of `nodes` gives it.
struct Use {
  std::string name;
  std::string op;
  std::optional<Block> block;
  std::vector<ValueId> inputs;
  Params attributes;
  std::string prefix;
  std::string place;
  size_t depth = 0;
  /// For one of a file's own `blocks`: the params of that file.
  Scope* outer = nullptr;

  std::string label() const { return node_label(place, name); }
};

/// What all the blocks of one graph share while they are expanded.
struct Expansion {
  Graph& graph;
  Library library;
  Scope::Shared shared;
  /// By full name. An optional input that was left out has no value.
  std::unordered_map<std::string, std::optional<ValueId>> values;
  std::map<std::string, std::string> weight_names;

  std::vector<ValueId> add(const Use& use);
};

/// One use of a block, or the outermost block itself.
class Instance {
 public:
  Instance(Expansion& expansion, const Block& block, const Use* use)
      : expansion_(expansion),
        graph_(expansion.graph),
        block_(block),
        definition_(*block.definition),
        use_(use),
        stem_(use != nullptr ? use->name + "." : ""),
        scope_(
            expansion.shared,
            [this](const std::string& input) {
              const auto value = find(input);
              return value ? graph_.shape(*value).width : 0;
            },
            use != nullptr ? use->outer : nullptr) {
    definition_.allow_only({"name", "params", "inputs", "blocks", "nodes", "outputs"}, "a block");
    for (const char* part : {"params", "blocks"}) {
      require(definition_.section(part).size() <= kMostEntries, "a block has at most {} {}",
              kMostEntries, part);
    }
    if (block.built_in) scope_.hide_places();
    scope_.define(definition_.section("params"));
  }

  Scope& scope() { return scope_; }

  /// Returns the names and the values of its outputs.
  std::vector<std::pair<const Yaml*, ValueId>> expand() {
    definition_.get("inputs", "a block");
    if (use_ != nullptr) bind_inputs();
    for (const Yaml::Entry& param : definition_.section("params")) {
      const std::string& name = param.key->scalar;
      at(blamed(*param.value),
         [&] { require(*scope_.find(name) != "required", "the param '{}' needs a value", name); });
    }
    for (const Yaml::Entry& input : definition_.section("inputs")) {
      const std::string& name = input.key->scalar;
      at(fmt::format("{}: input '{}'", blamed(*input.key), name), [&] {
        use_ == nullptr ? declare_input(name, *input.value) : check_input(name, *input.value);
      });
    }
    for (const Yaml::Entry* node : order_nodes(definition_.get("nodes", "a block"))) {
      add_node(*node->key, *node->value);
    }
    std::vector<std::pair<const Yaml*, ValueId>> outputs;
    const Yaml& names = definition_.get("outputs", "a block");
    for (const Yaml* name : names.one_or_more("'outputs'")) {
      const auto value = at(name->place(), [&] { return find(name->text("an output")); });
      if (!value) name->fail("this output is an input that was left out");
      outputs.emplace_back(name, *value);
    }
    if (outputs.empty()) names.fail("a block needs at least one output");
    return outputs;
  }

 private:
  std::string place_of(const Yaml& source) const {
    return block_.built_in ? use_->place : source.place();
  }

  /// A wrong param or input is the fault of the node that uses the block, if one does.
  std::string blamed(const Yaml& source) const {
    return use_ != nullptr ? use_->label() : source.place();
  }

  std::optional<ValueId> find(const std::string& name) const {
    const auto found = expansion_.values.find(stem_ + name);
    if (found != expansion_.values.end()) return found->second;
    std::vector<std::string> known;
    for (const auto& [other, value] : expansion_.values) {
      if (other.starts_with(stem_)) known.push_back(other.substr(stem_.size()));
    }
    for (const Yaml::Entry& node : definition_.section("nodes")) known.push_back(node.key->scalar);
    std::ranges::sort(known);
    known.erase(std::ranges::unique(known).begin(), known.end());
    fail("there is no input or node '{}'{}", name, suggest(name, known));
  }

  void name_value(const std::string& name, std::optional<ValueId> value) {
    require(expansion_.values.emplace(name, value).second, "the name '{}' is already taken", name);
  }

  void bind_inputs() {
    const std::vector<Yaml::Entry>& inputs = definition_.section("inputs");
    require(use_->inputs.size() <= inputs.size(), "{} takes at most {} inputs, but 'in' gives {}",
            use_->op, inputs.size(), use_->inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      name_value(stem_ + inputs[i].key->scalar,
                 i < use_->inputs.size() ? std::optional(use_->inputs[i]) : std::nullopt);
    }
  }

  /// Nothing if a block that another uses takes any value.
  std::optional<runtime::Shape> shape_of_input(const Yaml& spec) {
    const bool detailed = spec.kind == Yaml::Kind::map;
    if (detailed)
      spec.allow_only({"features", "type", "tokens", "default", "optional"}, "an input");
    const Param type = scope_.value(spec.part("type"));
    require(type.is_null() || type == "int" || type == "float", "its type must be int or float");
    if (type == "int") return runtime::Shape{runtime::ValueKind::integers};
    const Yaml& width = detailed ? spec.get("features", "an input") : spec;
    if (width.scalar == "any" && use_ != nullptr) return std::nullopt;
    return runtime::Shape{.width = scope_.expression(width).size()};
  }

  /// Of the outermost block.
  void declare_input(const std::string& name, const Yaml& spec) {
    runtime::Shape shape = *shape_of_input(spec);
    if (const Yaml* axis = spec.find("tokens")) shape.axis = graph_.axis(axis->text("'tokens'"));
    const Param given = scope_.value(spec.part("default"));
    const auto fallback = given.is_null() ? std::nullopt : std::optional(given.number());
    name_value(name, graph_.add_input(name, shape, fallback));
  }

  /// Of a block that another uses.
  void check_input(const std::string& name, const Yaml& spec) {
    const auto wanted = shape_of_input(spec);
    const auto given = find(name);
    require(given || scope_.value(spec.part("optional")) == true, "'in' does not give it");
    if (!given || !wanted) return;
    const runtime::Shape& shape = graph_.shape(*given);
    if (shape.kind == wanted->kind && shape.width == wanted->width) return;
    const bool integers = wanted->kind == runtime::ValueKind::integers;
    fail("'{}' is {}, but {} takes {}", graph_.values[*given].name, graph_.shape_text(*given),
         use_->op, integers ? "integers" : fmt::format("{} features", wanted->width));
  }

  void resolve_op(const Yaml& source, Use& use) {
    // The name of an op or a block wins over a param's, as in `op: scale`.
    const auto known = [&] {
      use.block = expansion_.library.find(use.op, block_);
      const bool own = use.block && use.block->definition != use.block->document;
      use.outer = own ? &scope_.outermost() : nullptr;
      return use.block || is_op(use.op);
    };
    use.op = source.text("'op'");
    if (use.op.find('$') == std::string::npos && known()) return;
    use.op = about("op", [&] { return scope_.text(source).text(); });
    if (!known()) Library::refuse_unknown(use.op, block_);
  }

  /// Reads the keys of a node that may depend on its index.
  void read_attributes(const Yaml& node, Use& use) {
    const runtime::OpKind* kind = use.block ? nullptr : &runtime::op_kind(use.op);
    std::vector<std::string> keys = node_keys();
    if (kind != nullptr) {
      for (const auto& spec : kind->attributes) keys.emplace_back(spec.name);
    } else {
      for (const auto& param : use.block->definition->section("params"))
        keys.push_back(param.key->scalar);
    }
    node.allow_only(keys, fmt::format("node '{}': {}", use.name, use.op));

    use.prefix = use_ != nullptr ? use_->prefix : "";
    use.attributes.clear();
    for (const auto& [key, source] : node.entries) {
      const std::string& name = key->scalar;
      const auto read = [&, &source = source] {
        if (name == "prefix") {
          const Param prefix = scope_.text(*source);
          if (!prefix.is_null()) use.prefix += prefix.text();
        } else if (std::ranges::count(node_keys(), name) == 0 && !name.starts_with("x-")) {
          use.attributes[name] = kind == nullptr ? scope_.value(*source)
                                 : kind->attribute(name).spelling == runtime::Spelling::expression
                                     ? scope_.expression(*source)
                                     : scope_.text(*source);
        }
      };
      at(fmt::format("{}: node '{}': {}", place_of(*source), use.name, name), read);
    }
  }

  void add_node(const Yaml& key, const Yaml& node) {
    Use use{.name = stem_ + key.scalar,
            .place = place_of(key),
            .depth = use_ != nullptr ? use_->depth + 1 : 0};
    at(use.label(), [&] {
      const std::string name = use.name;
      require(!expansion_.values.contains(name), "the name is already taken");
      for (const Yaml* input : node.get("in", fmt::format("node '{}'", name)).one_or_more("'in'")) {
        if (const auto value = find(input->scalar)) use.inputs.push_back(*value);
      }
      require(!use.inputs.empty(), "'in' gives no input");
      const Yaml* when = node.find("when");
      if (when != nullptr && !about("when", [&] { return scope_.expression(*when).flag(); })) {
        return name_value(name, use.inputs[0]);
      }
      resolve_op(node.get("op", fmt::format("node '{}'", name)), use);
      if (node.find("repeat") != nullptr) {
        repeat(node, use);
        return name_value(name, use.inputs[0]);
      }
      require(node.find("index") == nullptr, "'index' needs 'repeat'");
      read_attributes(node, use);
      name_value(name, expansion_.add(use)[0]);
    });
  }

  /// Each turn's outputs replace the first inputs.
  void repeat(const Yaml& node, Use& use) {
    const size_t count =
        about("repeat", [&] { return scope_.expression(*node.find("repeat")).size(); });
    require(count <= kMostTurns, "repeat is limited to {}", kMostTurns);
    expansion_.shared.count_reading(count * node.size);
    const std::string index =
        node.find("index") != nullptr ? node.find("index")->text("'index'") : "i";
    require(!scope_.owns(index), "the index '{}' is also a param; name another with 'index'",
            index);
    const std::string name = use.name;
    for (size_t turn = 0; turn < count; ++turn) {
      scope_.set(index, turn);
      use.name = fmt::format("{}.{}", name, turn);
      read_attributes(node, use);
      const std::vector<ValueId> outputs = expansion_.add(use);
      name_value(use.name, outputs[0]);
      std::copy_n(outputs.begin(), std::min(outputs.size(), use.inputs.size()), use.inputs.begin());
    }
    scope_.forget(index);
  }

  Expansion& expansion_;
  Graph& graph_;
  Block block_;
  const Yaml& definition_;
  const Use* use_;
  /// Put before the names of its values.
  std::string stem_;
  Scope scope_;
};

std::vector<ValueId> Expansion::add(const Use& use) {
  require(use.name.size() <= kLongestName && use.prefix.size() <= kLongestName,
          "names and prefixes are limited to {} characters", kLongestName);
  if (!use.block) {
    Params attributes = use.attributes;
    for (auto& [name, value] : attributes) {
      const auto spelling = runtime::op_kind(use.op).attribute(name).spelling;
      if (spelling != runtime::Spelling::weight || !value.is_text()) continue;
      const auto other = weight_names.find(use.prefix + value.text());
      value = other != weight_names.end() ? other->second : use.prefix + value.text();
    }
    return {graph.add_node(use.name, use.op, use.inputs, attributes, use.place)};
  }
  require(use.depth < kDeepestBlocks, "blocks are nested more than {} deep; does '{}' use itself?",
          kDeepestBlocks, use.op);
  shared.count_reading(use.block->definition->size);

  Instance instance(*this, *use.block, &use);
  for (const auto& [name, value] : use.attributes) {
    if (!value.is_null()) instance.scope().replace(name, value, false);
  }
  std::vector<ValueId> outputs;
  for (const auto& [name, value] : instance.expand()) outputs.push_back(value);
  // The block's result goes by the name that its user gave it.
  if (!graph.nodes.empty() && graph.nodes.back().outputs[0] == outputs[0] &&
      graph.nodes.back().name.starts_with(use.name + ".")) {
    graph.nodes.back().name = graph.values[outputs[0]].name = use.name;
  }
  return outputs;
}

}  // namespace

Graph build_graph(const Yaml& document, const Params& overrides, const Preset& preset) {
  Graph graph;
  Expansion expansion{graph};
  expansion.weight_names = preset.weight_names;
  try {
    at(*document.file, [&] {
      require(document.kind != Yaml::Kind::null, "the file is empty");
      Instance instance(expansion, {&document, &document}, nullptr);
      for (const auto& [name, value] : preset.params) instance.scope().set(name, value);
      for (const auto& [name, value] : overrides) instance.scope().replace(name, value, true);
      for (const auto& [name, value] : instance.expand()) {
        at(name->place(),
           [&, name = name, value = value] { graph.add_output(name->scalar, value); });
      }
    });
  } catch (const LocatedError& error) {
    const std::string message = error.what();
    for (const auto& [word, suggestion] : expansion.shared.doubts) {
      if (message.ends_with("got '" + word + "'")) throw LocatedError(message + suggestion);
    }
    throw;
  }
  const Yaml& name = document.part("name");
  graph.name = name.kind != Yaml::Kind::null
                   ? name.text("'name'")
                   : std::filesystem::path(*document.file).stem().string();
  graph.prune();
  return graph;
}

ValueId add_use(Graph& graph, const std::string& name, const std::string& op,
                const std::vector<ValueId>& inputs, Params attributes) {
  Expansion expansion{graph};
  const Yaml nowhere{.file = std::make_shared<std::string>()};
  Use use{.name = name, .op = op, .inputs = inputs};
  return at(use.label(), [&] {
    const Block user{&nowhere, &nowhere};
    use.block = expansion.library.find(op, user);
    if (!use.block && !is_op(op)) Library::refuse_unknown(op, user);
    if (const auto prefix = attributes.extract("prefix")) use.prefix = prefix.mapped().text();
    use.attributes = std::move(attributes);
    return expansion.add(use)[0];
  });
}

}  // namespace fuselet::models
