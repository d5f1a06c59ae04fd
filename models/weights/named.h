#pragma once

#include <set>

#include "models/files/file.h"
#include "runtime/weights.h"

namespace fuselet::models {

/// Weights that are looked up by name, after a prefix.
class NamedWeights final : public runtime::WeightSource {
 public:
  using Reader = std::function<runtime::StoredWeight()>;

  /// Other ways in which a file may spell the graph's names.
  struct Spellings {
    std::vector<std::string> prefixes;
    /// Replace runs of a name's parts between dots, as "mlp.up_proj" in "h.0.mlp.up_proj.weight".
    std::map<std::string, std::string> parts;
  };

  /// `origin` says where they are, for messages.
  NamedWeights(std::string origin, std::string prefix)
      : origin_(std::move(origin)), prefix_(std::move(prefix)) {}

  /// A weight that is the `bytes` of a `file` keeps it mapped, and is released once it is packed.
  void add(const std::string& name, Reader reader, std::shared_ptr<const MappedFile> file = {},
           std::string_view bytes = {});
  void allow(Spellings spellings) { spellings_ = std::move(spellings); }

  /// The name under which the graph's weight is stored, if it is.
  std::optional<std::string> stored_name(const std::string& name) const;
  /// Whether a file holds the same bytes under both of the graph's names.
  bool are_equal(const std::string& copy, const std::string& original);
  /// The stored names of those that were found to be copies.
  const std::set<std::string>& copies() const { return copies_; }

  runtime::StoredWeight find(const runtime::WeightRef& weight) const override;

 private:
  struct Entry {
    Reader read;
    std::shared_ptr<const MappedFile> file;
    std::string_view bytes;
  };

  std::string respelled(const std::string& name) const;

  std::string origin_;
  std::string prefix_;
  Spellings spellings_;
  std::map<std::string, Entry> entries_;
  std::set<std::string> copies_;
};

}  // namespace fuselet::models
