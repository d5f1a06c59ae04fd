#pragma once

#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

namespace fuselet {

/// The value of a param or an attribute: null, a boolean, a number, text, a list or a mapping.
/// Each accessor throws unless the value is of its type.
class Param {
 public:
  using List = std::vector<Param>;
  using Map = std::map<std::string, Param, std::less<>>;

  Param() = default;
  Param(std::nullptr_t) {}
  Param(bool value) : value_(value) {}
  template <class Number>
    requires std::is_arithmetic_v<Number>
  Param(Number value) : value_(double(value)) {}
  Param(std::string value) : value_(std::move(value)) {}
  Param(const char* value) : value_(std::string(value)) {}
  Param(List value) : value_(std::make_shared<const List>(std::move(value))) {}
  Param(Map value) : value_(std::make_shared<const Map>(std::move(value))) {}

  bool is_null() const { return value_.index() == 0; }
  bool is_flag() const { return value_.index() == 1; }
  bool is_number() const { return value_.index() == 2; }
  bool is_text() const { return value_.index() == 3; }
  bool is_list() const { return value_.index() == 4; }
  bool is_map() const { return value_.index() == 5; }

  bool flag() const;
  double number() const;
  /// A whole number from 0 to 2³¹ − 1.
  size_t size() const;
  const std::string& text() const;
  const List& list() const;
  const Map& map() const;

  /// The entry of a mapping, or null if it has none.
  Param find(std::string_view key) const;
  /// As it would be written in an expression, cut short if it is long.
  std::string show() const;
  bool operator==(const Param& other) const;

 private:
  std::variant<std::monostate, bool, double, std::string, std::shared_ptr<const List>,
               std::shared_ptr<const Map>>
      value_;
};

using Params = Param::Map;

}  // namespace fuselet
