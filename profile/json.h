#pragma once

#include <nlohmann/json.hpp>

namespace fuselet {

struct Limits;
using Json = nlohmann::ordered_json;

/// Names come from users' files, and need not be valid UTF-8.
inline std::string json_text(const Json& value, int indent = 2) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace) + "\n";
}

Json limits_json(const Limits& limits);

}  // namespace fuselet
