#include "fuselet/param.h"

#include <cmath>

#include "ops/support.h"

namespace fuselet {
namespace {

constexpr size_t kLongestShown = 80;

void expect(bool holds, std::string_view wanted, const Param& value) {
  if (!holds) fail("expected {}, but got {}", wanted, value.show());
}

}  // namespace

bool Param::flag() const {
  expect(is_flag(), "true or false", *this);
  return std::get<bool>(value_);
}

double Param::number() const {
  expect(is_number(), "a number", *this);
  return std::get<double>(value_);
}

size_t Param::size() const {
  const double value = number();
  expect(value == std::floor(value), "a whole number", *this);
  expect(value >= 0 && value <= INT32_MAX, "a number from 0 to 2147483647", *this);
  return size_t(value);
}

const std::string& Param::text() const {
  expect(is_text(), "text", *this);
  return std::get<std::string>(value_);
}

const Param::List& Param::list() const {
  expect(is_list(), "a list", *this);
  return *std::get<std::shared_ptr<const List>>(value_);
}

const Param::Map& Param::map() const {
  expect(is_map(), "a mapping", *this);
  return *std::get<std::shared_ptr<const Map>>(value_);
}

Param Param::find(std::string_view key) const {
  const auto entry = map().find(key);
  return entry != map().end() ? entry->second : Param();
}

std::string Param::show() const {
  if (is_null()) return "null";
  if (is_flag()) return flag() ? "true" : "false";
  if (is_number()) return fmt::format("{}", number());
  if (is_text()) return fmt::format("'{}'", text());
  std::string items;
  const auto add = [&](const std::string& key, const Param& item) {
    items +=
        (items.empty() ? "" : ", ") + (items.size() > kLongestShown ? "..." : key + item.show());
    return !items.ends_with("...");
  };
  if (is_list()) {
    for (const Param& item : list()) {
      if (!add("", item)) break;
    }
    return "[" + items + "]";
  }
  for (const auto& [key, item] : map()) {
    if (!add(key + ": ", item)) break;
  }
  return "{" + items + "}";
}

bool Param::operator==(const Param& other) const {
  if (value_ == other.value_) return true;
  if (is_list() && other.is_list()) return list() == other.list();
  return is_map() && other.is_map() && map() == other.map();
}

}  // namespace fuselet
