// YAML as a tree of text, in which every node knows its line.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "runtime/messages.h"

namespace fuselet::models {

struct Yaml {
  using Ptr = std::shared_ptr<const Yaml>;
  enum class Kind : uint8_t { null, scalar, list, map };
  struct Entry {
    Ptr key;
    Ptr value;
  };

  Kind kind = Kind::null;
  std::string scalar;
  bool quoted = false;
  std::vector<Ptr> items;
  /// In the file's order, with merge keys resolved. Keys are scalars, and distinct.
  std::vector<Entry> entries;
  std::shared_ptr<const std::string> file;
  int line = 0;
  /// A measure of the work of reading it: its nodes with every alias written out, and one more for
  /// each 8 characters.
  size_t size = 1;

  /// "file:line"
  std::string place() const;
  template <class... Args>
  [[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) const {
    throw LocatedError(place() + ": " + fmt::format(format, std::forward<Args>(args)...));
  }

  // `what` names the node in the error if it is of another kind. Null counts as empty.
  const std::string& text(std::string_view what) const;
  const std::vector<Entry>& map(std::string_view what) const;
  /// The items of a list, or a single scalar as a list of one.
  std::vector<const Yaml*> one_or_more(std::string_view what) const;

  /// Null if it is not a mapping or has no such key.
  const Yaml* find(std::string_view key) const;
  const Yaml& get(std::string_view key, std::string_view what) const;
  /// The same as `find`, with an empty node in place of null.
  const Yaml& part(std::string_view key) const;
  /// The entries of a part that must be a mapping.
  const std::vector<Entry>& section(std::string_view key) const;
  /// Refuses other keys, except those that begin with "x-", which may hold anchors.
  void allow_only(const std::vector<std::string>& keys, std::string_view what) const;
};

/// `file` is its name in messages.
Yaml::Ptr parse_yaml(std::string_view text, const std::string& file);
Yaml::Ptr read_yaml(const std::filesystem::path& path);
/// The YAML file that `name` stands for in `user`'s file, or nothing if it does not end like one.
std::optional<std::filesystem::path> file_named(const std::string& name, const Yaml& user);

}  // namespace fuselet::models
