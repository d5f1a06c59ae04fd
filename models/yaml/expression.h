#pragma once

#include <optional>
#include <string_view>

#include "fuselet/param.h"

namespace fuselet::models {

/// What the names in an expression mean.
class Names {
 public:
  virtual ~Names() = default;
  virtual std::optional<Param> find(const std::string& name) = 0;
  virtual std::vector<std::string> known() const = 0;
  /// The width of an input, for features(x); 0 if it was left out.
  virtual size_t features(const std::string& input) = 0;
};

/// true, false and null, in their several spellings.
std::optional<Param> constant(std::string_view word);

class Expression {
 public:
  /// Throws if the text is not an expression.
  static Expression parse(std::string_view text);
  Param evaluate(Names& names) const;

 private:
  friend class ExpressionParser;
  enum class Kind : uint8_t { literal, name, call, operation };
  Expression(Kind kind, Param value, std::vector<Expression> operands = {})
      : kind_(kind), value_(std::move(value)), operands_(std::move(operands)) {}

  Param call(Names& names) const;
  Param operate(Names& names) const;

  Kind kind_;
  /// The literal itself, or the text of the name, the function or the operator.
  Param value_;
  std::vector<Expression> operands_;
};

}  // namespace fuselet::models
