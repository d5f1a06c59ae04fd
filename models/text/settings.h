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

}  // namespace fuselet::text
