// Built from yaml-cpp's events rather than its nodes, which accept duplicate keys, know no merge
// keys, and read numbers in the global locale.
#include "models/yaml/document.h"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <sstream>
#include <utility>

#include "models/files/file.h"

namespace fuselet::models {
namespace {

constexpr size_t kMostYamlBytes = size_t{8} << 20;
constexpr size_t kMostNodes = 2'000'000;
constexpr size_t kDeepestYaml = 64;

class TreeMaker final : public YAML::EventHandler {
 public:
  explicit TreeMaker(const std::string& file) : file_(std::make_shared<std::string>(file)) {}

  Yaml::Ptr root() const { return root_ ? root_ : make(Yaml::Kind::null, {}); }

  void OnDocumentStart(const YAML::Mark& mark) override {
    if (++documents_ > 8) make(Yaml::Kind::null, mark)->fail("the file has several YAML documents");
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    add({make(Yaml::Kind::null, mark)}, anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (!anchors_.contains(anchor)) make(Yaml::Kind::null, mark)->fail("an alias refers to itself");
    add(anchors_[anchor], YAML::NullAnchor);
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    const auto node = make(Yaml::Kind::scalar, mark);
    node->scalar = value;
    node->quoted = tag == "!" || tag == "tag:yaml.org,2002:str";
    node->size += value.size() / 8;
    add({node}, anchor);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(make(Yaml::Kind::list, mark), anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(make(Yaml::Kind::map, mark), anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override {
    pair_up(*open_.back().tree.node);
    close();
  }

 private:
  /// With its depth as it would be if every alias were written out.
  struct Tree {
    std::shared_ptr<Yaml> node;
    size_t depth = 1;
  };
  struct Open {
    Tree tree;
    YAML::anchor_t anchor;
  };

  std::shared_ptr<Yaml> make(Yaml::Kind kind, const YAML::Mark& mark) const {
    return std::make_shared<Yaml>(Yaml{.kind = kind, .file = file_, .line = mark.line + 1});
  }

  void open(const std::shared_ptr<Yaml>& node, YAML::anchor_t anchor) {
    check({node, open_.size()});
    open_.push_back({{node}, anchor});
  }

  void close() {
    const Open finished = std::move(open_.back());
    open_.pop_back();
    add(finished.tree, finished.anchor);
  }

  static void check(const Tree& tree) {
    if (tree.depth > kDeepestYaml) tree.node->fail("nesting is limited to {}", kDeepestYaml);
    if (tree.node->size > kMostNodes) {
      tree.node->fail("with its aliases written out, the file passes the limit of {} YAML nodes",
                      kMostNodes);
    }
  }

  void add(const Tree& tree, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) anchors_[anchor] = tree;
    if (open_.empty()) {
      if (tree.node->kind == Yaml::Kind::null) return;
      if (root_) tree.node->fail("the file has several YAML documents");
      root_ = tree.node;
      return;
    }
    Tree& parent = open_.back().tree;
    // An empty value is marked where the next token starts, which may be lines later.
    if (tree.node->kind == Yaml::Kind::null && parent.node->kind == Yaml::Kind::map &&
        parent.node->items.size() % 2 == 1) {
      tree.node->line = parent.node->items.back()->line;
    }
    parent.node->items.push_back(tree.node);
    parent.node->size += tree.node->size;
    parent.depth = std::max(parent.depth, tree.depth + 1);
    check(parent);
  }

  /// In {eps: 0,001} and {out:4}, YAML sees the keys "001" and "out:4", with no values.
  static void check_bare_key(const Yaml& key) {
    const std::string& text = key.scalar;
    if (text.find(':') != std::string::npos) {
      key.fail("'{}' is read as a key; put a space after the colon", text);
    }
    if (text.find_first_of("0123456789") == 0) {
      key.fail("'{}' is read as a key; write numbers with a decimal point and no comma", text);
    }
  }

  static void pair_up(Yaml& map) {
    const std::vector<Yaml::Ptr> items = std::exchange(map.items, {});
    std::map<std::string_view, int> lines;
    std::vector<const Yaml*> merged;
    for (size_t i = 0; i + 1 < items.size(); i += 2) {
      const Yaml& key = *items[i];
      const Yaml& value = *items[i + 1];
      if (key.kind != Yaml::Kind::scalar) key.fail("a key must be a name");
      if (value.kind == Yaml::Kind::null && !key.quoted) check_bare_key(key);
      if (const auto [first, added] = lines.emplace(key.scalar, key.line); !added) {
        key.fail("the key '{}' appears twice (first on line {})", key.scalar, first->second);
      }
      if (key.scalar != "<<" || key.quoted) {
        map.entries.push_back({items[i], items[i + 1]});
      } else {
        merged = value.kind == Yaml::Kind::list ? value.one_or_more("") : std::vector{&value};
      }
    }
    for (const Yaml* source : merged) {
      for (const Yaml::Entry& entry : source->map("what '<<' merges")) {
        if (lines.emplace(entry.key->scalar, 0).second) map.entries.push_back(entry);
      }
    }
  }

  std::shared_ptr<const std::string> file_;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, Tree> anchors_;
  Yaml::Ptr root_;
  int documents_ = 0;
};

/// What yaml-cpp would misread in silence, or refuse without naming the cause.
void check_lines(std::string_view text, const std::string& file) {
  for (size_t start = 0, line = 1; start < text.size(); ++line) {
    const std::string_view row = text.substr(start, text.find('\n', start) - start);
    start += row.size() + 1;
    const size_t first = row.find_first_not_of(" \t\r");
    if (first == std::string_view::npos || row[first] == '#') continue;
    const auto refuse_if = [&](bool found, std::string_view cause) {
      if (found) throw LocatedError(fmt::format("{}:{}: {}", file, line, cause));
    };
    refuse_if(row.find('\t') < first, "this line is indented with a tab; YAML needs spaces");
    refuse_if(row.substr(first).starts_with("\u00A0") || row.find(":\u00A0") < row.find('#'),
              "this line has a no-break space; YAML needs plain ones");
    refuse_if(row.starts_with("```"), "this is a Markdown fence; remove the line");
  }
}

}  // namespace

std::string Yaml::place() const { return line > 0 ? fmt::format("{}:{}", *file, line) : *file; }

const std::string& Yaml::text(std::string_view what) const {
  if (kind != Kind::scalar) fail("{} must be a name", what);
  return scalar;
}

const std::vector<Yaml::Entry>& Yaml::map(std::string_view what) const {
  if (kind != Kind::map && kind != Kind::null) {
    fail("{} must be a mapping, as in {{key: value}}", what);
  }
  return entries;
}

std::vector<const Yaml*> Yaml::one_or_more(std::string_view what) const {
  if (kind == Kind::map) fail("{} must be a name or a list of names", what);
  if (kind == Kind::scalar) return {this};
  std::vector<const Yaml*> all(items.size());
  std::ranges::transform(items, all.begin(), &Ptr::get);
  return all;
}

const Yaml* Yaml::find(std::string_view key) const {
  for (const Entry& entry : entries) {
    if (entry.key->scalar == key) return entry.value.get();
  }
  return nullptr;
}

const Yaml& Yaml::get(std::string_view key, std::string_view what) const {
  map(what);
  const Yaml* value = find(key);
  if (value == nullptr) fail("{} needs the key '{}'", what, key);
  return *value;
}

const Yaml& Yaml::part(std::string_view key) const {
  static const Yaml kNothing{.file = std::make_shared<std::string>()};
  const Yaml* found = find(key);
  return found != nullptr ? *found : kNothing;
}

const std::vector<Yaml::Entry>& Yaml::section(std::string_view key) const {
  return part(key).map(fmt::format("'{}'", key));
}

void Yaml::allow_only(const std::vector<std::string>& keys, std::string_view what) const {
  for (const Entry& entry : map(what)) {
    const std::string& key = entry.key->scalar;
    if (std::ranges::count(keys, key) > 0 || key.starts_with("x-")) continue;
    entry.key->fail("{} has no key '{}'{}", what, key, suggest(key, keys));
  }
}

Yaml::Ptr parse_yaml(std::string_view text, const std::string& file) {
  at(file, [&] { refuse_lookalikes(text); });
  std::string lines(text);
  // YAML counts a lone CR as a line break, and yaml-cpp does not. A zero byte means UTF-16.
  if (lines.find_first_of(std::string_view("\n\0", 2)) == std::string::npos) {
    std::ranges::replace(lines, '\r', '\n');
  }
  check_lines(lines, file);
  std::istringstream stream(lines);
  TreeMaker maker(file);
  try {
    for (YAML::Parser parser(stream); parser.HandleNextDocument(maker);) {
    }
  } catch (const YAML::Exception& error) {
    throw LocatedError(fmt::format("{}:{}: this is not valid YAML, or it is cut off: {}", file,
                                   error.mark.line + 1, error.msg));
  }
  return maker.root();
}

Yaml::Ptr read_yaml(const std::filesystem::path& path) {
  return parse_yaml(read_file(path, kMostYamlBytes), path.string());
}

std::optional<std::filesystem::path> file_named(const std::string& name, const Yaml& user) {
  if (!name.ends_with(".yaml") && !name.ends_with(".yml")) return std::nullopt;
  return std::filesystem::path(*user.file).parent_path() / name;
}

}  // namespace fuselet::models
