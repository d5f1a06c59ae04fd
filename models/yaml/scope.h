#pragma once

#include <functional>

#include "models/yaml/document.h"
#include "models/yaml/expression.h"

namespace fuselet::models {

/// The params of one use of a block, and the three ways in which YAML is read against them.
class Scope final : public Names {
 public:
  /// What all the scopes of one graph have in common.
  struct Shared {
    /// Words that were taken as text, each with a suggestion in case it was meant as a param.
    std::map<std::string, std::string> doubts;
    size_t items_read = 0;

    /// Repeats, blocks and long params multiply one another, so their product has a limit too.
    void count_reading(size_t items);
  };
  using Features = std::function<size_t(const std::string& input)>;

  /// A name that is not its own is looked up in `outer`.
  explicit Scope(Shared& shared, Features features = {}, Scope* outer = nullptr)
      : shared_(shared), features_(std::move(features)), outer_(outer) {}

  /// Each is read when it is first needed, and must outlive the scope.
  void define(const std::vector<Yaml::Entry>& params);
  void set(const std::string& name, Param value) { entries_[name] = {nullptr, std::move(value)}; }
  void forget(const std::string& name) { entries_.erase(name); }
  /// Sets a param that it already has. With `read_text`, text is read as if it stood in the file.
  void replace(const std::string& name, const Param& value, bool read_text);
  bool owns(const std::string& name) const { return entries_.contains(name); }
  bool has(const std::string& name) const {
    return owns(name) || (outer_ != nullptr && outer_->has(name));
  }
  /// Errors leave out the params' own lines, so that they are laid to the node that uses the block.
  void hide_places() { shows_places_ = false; }
  Scope& outermost() { return outer_ != nullptr ? *outer_ : *this; }

  /// An expression. Lists and mappings hold values.
  Param expression(const Yaml& source);
  /// The same, except that a word that is no param is text.
  Param value(const Yaml& source);
  /// Text as written, unless it is the name of a param that is not a number, or a conditional.
  Param text(const Yaml& source);
  /// Replaces each $name and $(expression). One that stands alone keeps its type.
  Param interpolate(std::string_view text);

  std::optional<Param> find(const std::string& name) override;
  std::vector<std::string> known() const override;
  size_t features(const std::string& input) override;

 private:
  struct Entry {
    const Yaml* source = nullptr;
    std::optional<Param> value;
    bool in_progress = false;
  };

  Shared& shared_;
  Features features_;
  Scope* outer_;
  bool shows_places_ = true;
  std::map<std::string, Entry> entries_;
  std::vector<Yaml::Ptr> replacements_;
};

}  // namespace fuselet::models
