#pragma once

#include <nlohmann/json.hpp>

namespace fuselet {

using Json = nlohmann::ordered_json;

/// Names come from users' files, and need not be valid UTF-8.
inline std::string json_text(const Json& value) {
  return value.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace fuselet
