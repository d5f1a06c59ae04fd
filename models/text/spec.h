// Reading the JSON settings that come with a model.
#pragma once

#include "models/files/json.h"
#include "runtime/messages.h"

namespace fuselet::text {

/// The entry, or `fallback` if it is absent or null. It must be of the fallback's type.
template <class T>
T setting(const Param& spec, std::string_view key, T fallback) {
  const Param value = spec.find(key);
  if (value.is_null()) return fallback;
  return about(key, [&]() -> T {
    if constexpr (std::is_same_v<T, bool>) {
      return value.flag();
    } else if constexpr (std::is_same_v<T, size_t>) {
      return value.size();
    } else if constexpr (std::is_same_v<T, double>) {
      return value.number();
    } else if constexpr (std::is_same_v<T, Param::List>) {
      return value.list();
    } else {
      return value.text();
    }
  });
}

inline std::string text_setting(const Param& spec, std::string_view key,
                                std::string fallback = {}) {
  return setting(spec, key, std::move(fallback));
}

/// Calls `read` with the file's contents, and names the file in any error. A file that is not there
/// has no entries.
template <class Read>
decltype(auto) with_settings(const std::filesystem::path& path, const Read& read) {
  return at(path.string(),
            [&] { return read(exists(path) ? models::read_json(path) : Param(Param::Map())); });
}

/// Calls `read(type, component)` for a tokenizer's component, or for each of a Sequence's, which
/// are listed under `list_key`. `read` returns false for a type that it does not know. Returns
/// `seen` plus the count of components.
inline size_t for_each_component(const Param& spec, std::string_view list_key,
                                 const std::function<bool(const std::string&, const Param&)>& read,
                                 size_t seen = 0) {
  if (spec.is_null()) return seen;
  const std::string type = text_setting(spec, "type");
  require(!type.empty(), "it names no type");
  if (type == "Sequence") {
    for (const Param& part : setting(spec, list_key, Param::List())) {
      seen = for_each_component(part, list_key, read, seen);
    }
    return seen;
  }
  constexpr size_t kMostComponents = 256;
  require(seen < kMostComponents, "there are more than {} components", kMostComponents);
  require(about(type, [&] { return read(type, spec); }), "the type '{}' is not supported", type);
  return seen + 1;
}

}  // namespace fuselet::text
