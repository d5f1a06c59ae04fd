#include <algorithm>
#include <array>
#include <charconv>

#include "models/yaml/expression.h"
#include "ops/support.h"

namespace fuselet::models {
namespace {

constexpr size_t kLongest = 2048;
constexpr int kDeepestExpression = 64;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) {
  return ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_' || (c & 0x80) != 0;
}

/// Decimal, with or without leading zeros and underscores, or with the prefix 0x, 0o or 0b.
std::optional<double> parse_number(std::string text) {
  std::erase(text, '_');
  const int base = text.starts_with("0x")   ? 16
                   : text.starts_with("0o") ? 8
                   : text.starts_with("0b") ? 2
                                            : 10;
  const char* end = text.data() + text.size();
  double real = 0;
  uint64_t whole = 0;
  const auto result = base == 10 ? std::from_chars(text.data(), end, real)
                                 : std::from_chars(text.data() + 2, end, whole, base);
  if (result.ec != std::errc() || result.ptr != end) return std::nullopt;
  return base == 10 ? real : double(whole);
}

}  // namespace

class ExpressionParser {
 public:
  explicit ExpressionParser(std::string_view text) : text_(text), rest_(text) {
    require(text.size() <= kLongest, "an expression is limited to {} characters", kLongest);
  }

  Expression whole() {
    Expression expression = conditional();
    if (peek() == ',') refuse("write numbers with a decimal point and no comma");
    if (peek() == '?') refuse("write a conditional as 'a if condition else b'");
    if (!rest_.empty()) refuse(fmt::format("'{}' is not expected", rest_));
    return expression;
  }

 private:
  using Kind = Expression::Kind;
  // From the loosest binding to the tightest. Longer operators come before their prefixes.
  static constexpr std::array<std::array<std::string_view, 7>, 6> kLevels{
      {{"or"},
       {"and"},
       {"==", "!=", "<=", ">=", "<", ">", "in"},
       {"??", "|"},
       {"+", "-"},
       {"*", "/", "%"}}};
  static constexpr size_t kComparisons = 2;

  template <class... Operands>
  static Expression operation(std::string_view name, Operands&&... operands) {
    std::vector<Expression> all;
    (all.push_back(std::forward<Operands>(operands)), ...);
    return {Kind::operation, std::string(name), std::move(all)};
  }

  [[noreturn]] void refuse(std::string_view reason) const {
    fail("'{}' is not a valid expression: {}", text_, reason);
  }

  char peek() {
    rest_.remove_prefix(std::min(rest_.size(), rest_.find_first_not_of(" \t\r\n")));
    return rest_.empty() ? '\0' : rest_[0];
  }

  std::string_view next_word() {
    peek();
    const auto* end =
        std::ranges::find_if(rest_, [](char c) { return !is_letter(c) && !is_digit(c); });
    return {rest_.begin(), end};
  }

  std::string take(size_t length) {
    std::string taken(rest_.substr(0, length));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  bool accept(std::string_view token) {
    const std::string_view word = next_word();
    const bool found = is_letter(token[0]) ? word == token : rest_.starts_with(token);
    if (found) take(token.size());
    return found;
  }

  void expect(std::string_view token) {
    if (!accept(token)) refuse(fmt::format("'{}' is missing", token));
  }

  template <class Parse>
  Expression nested(const Parse& parse) {
    require(++depth_ <= kDeepestExpression, "an expression is nested more than {} deep",
            kDeepestExpression);
    Expression expression = parse();
    --depth_;
    return expression;
  }

  Expression conditional() {
    return nested([&] {
      Expression value = binary(0);
      if (!accept("if")) return value;
      Expression condition = binary(0);
      expect("else");
      return operation("if", std::move(condition), std::move(value), conditional());
    });
  }

  Expression binary(size_t level) {
    if (level == kLevels.size()) return unary();
    if (level == kComparisons && accept("not")) {
      return operation("not", nested([&] { return binary(level); }));
    }
    Expression left = binary(level + 1);
    while (true) {
      const auto* name = std::ranges::find_if(
          kLevels[level], [&](std::string_view token) { return !token.empty() && accept(token); });
      if (name == kLevels[level].end()) return left;
      left = operation(*name, std::move(left), binary(level + 1));
    }
  }

  Expression unary() {
    if (peek() == '-' || peek() == '+') {
      const std::string sign = take(1);
      return operation(sign, Expression(Kind::literal, 0), nested([&] { return unary(); }));
    }
    Expression value = primary();
    while (true) {
      if (accept(".")) {
        if (next_word().empty()) refuse("a name must follow '.'");
        value =
            operation("[", std::move(value), Expression(Kind::literal, take(next_word().size())));
      } else if (accept("[")) {
        value = operation("[", std::move(value), conditional());
        expect("]");
      } else {
        return value;
      }
    }
  }

  std::vector<Expression> items_until(std::string_view closing) {
    std::vector<Expression> items;
    while (!accept(closing)) {
      if (rest_.empty()) expect(closing);
      if (!items.empty()) expect(",");
      items.push_back(conditional());
    }
    return items;
  }

  Expression number() {
    size_t length = 1;
    for (; length < rest_.size(); ++length) {
      const char c = rest_[length];
      const bool exponent_sign =
          (c == '-' || c == '+') && (rest_[length - 1] | 0x20) == 'e' && !rest_.starts_with("0x");
      if (!is_digit(c) && !is_letter(c) && c != '.' && !exponent_sign) break;
    }
    const std::string digits = take(length);
    const auto value = parse_number(digits);
    if (!value) refuse(fmt::format("'{}' is not a number", digits));
    return {Kind::literal, *value};
  }

  Expression primary() {
    const char first = peek();
    if (is_digit(first) || first == '.') return number();
    if (first == '\'' || first == '"') {
      take(1);
      Expression text(Kind::literal, take(rest_.find(first)));
      expect({&first, 1});
      return text;
    }
    if (accept("[")) return {Kind::call, "[", items_until("]")};
    if (accept("(")) {
      Expression inner = conditional();
      expect(")");
      return inner;
    }
    if (!is_letter(first)) {
      refuse(rest_.empty() ? "it ends too soon" : fmt::format("'{}' is not expected", rest_));
    }
    std::string name = take(next_word().size());
    if (accept("(")) return {Kind::call, std::move(name), items_until(")")};
    return {Kind::name, std::move(name)};
  }

  std::string_view text_;
  std::string_view rest_;
  int depth_ = 0;
};

Expression Expression::parse(std::string_view text) { return ExpressionParser(text).whole(); }

}  // namespace fuselet::models
