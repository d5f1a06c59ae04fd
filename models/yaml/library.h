#pragma once

#include <map>
#include <optional>

#include "models/yaml/document.h"

namespace fuselet::models {

struct Block {
  const Yaml* definition = nullptr;
  /// The root of its file, whose `blocks` it may use.
  const Yaml* document = nullptr;
  /// Its lines mean nothing to the user, so messages give the line that uses it.
  bool built_in = false;
};

/// Finds the blocks that an `op` can name, and keeps their files.
class Library {
 public:
  /// One of the user's own `blocks`, a built-in block, or a YAML file beside the user's.
  std::optional<Block> find(const std::string& name, const Block& user);
  /// Throws, with a suggestion among the ops and the blocks that `user` could name.
  [[noreturn]] static void refuse_unknown(const std::string& name, const Block& user);

 private:
  std::map<std::string, Yaml::Ptr> files_;
};

}  // namespace fuselet::models
