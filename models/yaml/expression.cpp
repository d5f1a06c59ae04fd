#include "models/yaml/expression.h"

#include <algorithm>
#include <cmath>

#include "runtime/messages.h"

namespace fuselet::models {
namespace {

/// Params refer to params, so the limit on one expression's nesting does not bound the stack.
class DepthGuard {
 public:
  DepthGuard() {
    constexpr int kDeepest = 256;
    require(depth < kDeepest, "expressions and the params in them are nested more than {} deep",
            kDeepest);
    ++depth;
  }
  DepthGuard(const DepthGuard&) = delete;
  DepthGuard& operator=(const DepthGuard&) = delete;
  ~DepthGuard() { --depth; }

 private:
  static inline thread_local int depth = 0;
};

Param element(const Param& container, const Param& key) {
  if (container.is_null()) return {};
  if (key.is_text()) return container.find(key.text());
  require(key.size() < container.list().size(), "there is no item {} in a list of {}", key.size(),
          container.list().size());
  return container.list()[key.size()];
}

Param merged(const Param& base, const Param& changes) {
  if (base.is_null() || changes.is_null()) return base.is_null() ? changes : base;
  Param::Map entries = changes.map();
  entries.insert(base.map().begin(), base.map().end());
  return entries;
}

Param arithmetic(std::string_view name, double a, double b) {
  if (name == "<") return a < b;
  if (name == ">") return a > b;
  if (name == "<=") return a <= b;
  if (name == ">=") return a >= b;
  if (name == "+") return a + b;
  if (name == "-") return a - b;
  if (name == "*") return a * b;
  require(b != 0, "{} {} 0 divides by zero", a, name);
  return name == "/" ? a / b : a - b * std::floor(a / b);
}

struct Function {
  std::string_view name;
  size_t arguments;
  Param (*call)(const Param::List&);
};
using Arguments = const Param::List&;
constexpr Function kFunctions[] = {
    {"sqrt", 1, [](Arguments x) -> Param { return std::sqrt(x[0].number()); }},
    {"floor", 1, [](Arguments x) -> Param { return std::floor(x[0].number()); }},
    {"ceil", 1, [](Arguments x) -> Param { return std::ceil(x[0].number()); }},
    {"log", 1, [](Arguments x) -> Param { return std::log(x[0].number()); }},
    {"pow", 2, [](Arguments x) -> Param { return std::pow(x[0].number(), x[1].number()); }},
    {"min", 2, [](Arguments x) -> Param { return std::min(x[0].number(), x[1].number()); }},
    {"max", 2, [](Arguments x) -> Param { return std::max(x[0].number(), x[1].number()); }},
    {"len", 1,
     [](Arguments x) -> Param { return x[0].is_map() ? x[0].map().size() : x[0].list().size(); }},
};

}  // namespace

std::optional<Param> constant(std::string_view word) {
  if (word == "true" || word == "True" || word == "TRUE") return true;
  if (word == "false" || word == "False" || word == "FALSE") return false;
  if (word == "null" || word == "Null" || word == "NULL" || word == "None") return Param();
  if (word == "yes" || word == "Yes" || word == "YES" || word == "on") return true;
  if (word == "no" || word == "No" || word == "NO" || word == "off") return false;
  return std::nullopt;
}

Param Expression::evaluate(Names& names) const {
  if (kind_ == Kind::literal) return value_;
  const DepthGuard guard;
  if (kind_ == Kind::name) {
    const std::string& name = value_.text();
    if (auto value = names.find(name)) return *value;
    if (auto value = constant(name)) return *value;
    fail("there is no param '{}'{}", name, suggest(name, names.known()));
  }
  Param result = kind_ == Kind::call ? call(names) : operate(names);
  require(!result.is_number() || std::isfinite(result.number()),
          "the result of '{}' is not a finite number", value_.text());
  return result;
}

Param Expression::call(Names& names) const {
  const std::string& name = value_.text();
  if (name == "features") {
    require(operands_.size() == 1 && operands_[0].kind_ == Kind::name,
            "features() takes the name of an input");
    return names.features(operands_[0].value_.text());
  }
  Param::List arguments;
  for (const Expression& operand : operands_) arguments.push_back(operand.evaluate(names));
  if (name == "[") return arguments;
  const Function& function = kFunctions[index_named("function", name, kFunctions, &Function::name)];
  require(arguments.size() == function.arguments, "{}() takes {}, but has {} arguments", name,
          function.arguments, arguments.size());
  return function.call(arguments);
}

Param Expression::operate(Names& names) const {
  const std::string& name = value_.text();
  const Param left = operands_[0].evaluate(names);
  if (name == "not") return !left.flag();
  if (name == "if") return operands_[left.flag() ? 1 : 2].evaluate(names);
  if (name == "and") return left.flag() && operands_[1].evaluate(names).flag();
  if (name == "or") return left.flag() || operands_[1].evaluate(names).flag();
  if (name == "??") return left.is_null() ? operands_[1].evaluate(names) : left;

  const Param right = operands_[1].evaluate(names);
  if (name == "==") return left == right;
  if (name == "!=") return left != right;
  if (name == "[") return element(left, right);
  if (name == "|") return merged(left, right);
  if (name == "in") {
    return right.is_map() ? right.map().contains(left.text())
                          : std::ranges::count(right.list(), left) > 0;
  }
  return arithmetic(name, left.number(), right.number());
}

}  // namespace fuselet::models
