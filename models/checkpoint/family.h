#pragma once

#include "models/weights/named.h"
#include "models/yaml/document.h"
#include "runtime/graph.h"

namespace fuselet::models {

class GgufFile;

/// A family file, with all that it extends merged in: a block whose params come from a model's
/// configuration.
class Family {
 public:
  /// The user's `file` if there is one, or else the built-in family of that name. `what` says where
  /// the name came from.
  Family(const std::filesystem::path& file, const std::string& name, std::string_view what);

  const std::string& name() const { return name_; }

  /// Turns to the family's `gguf` section, and returns the configuration that the file stands for.
  Param adopt(const GgufFile& file);
  /// The tensors that `adopt` reads as numbers, and the graph therefore does not.
  std::vector<std::string> gguf_values() const;

  /// The value of every param. Refuses what the family does not support.
  Params settle(const Param& config, const Params& overrides) const;
  /// Also tells `weights` how the family's names may be spelled.
  runtime::Graph build(const Params& settled, NamedWeights& weights) const;

 private:
  std::string name_;
  Yaml::Ptr document_;
  /// The section that says how weights are named.
  std::string naming_ = "weights";
  /// Of a GGUF file: what its expressions may read.
  Params gguf_names_;
};

}  // namespace fuselet::models
