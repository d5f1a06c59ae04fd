#include "runtime/nodes/kinds.h"

#include <algorithm>
#include <cmath>

namespace fuselet::runtime {
namespace {

double finite_number(std::string_view name, const Param& param) {
  const double value = about(name, [&] { return param.number(); });
  require(std::isfinite(float(value)), "{} is {}, but must be finite in float32", name, value);
  return value;
}

}  // namespace

std::string Operands::text(size_t index) const {
  return fmt::format("'{}' is {}", graph_.values[values_[index]].name,
                     graph_.shape_text(values_[index]));
}

void Operands::expect(size_t index, bool holds, std::string_view requirement) const {
  if (!holds) fail("{}, but must {}", text(index), requirement);
}

const Shape& Operands::features(size_t index) const {
  expect(index, any(index).kind == ValueKind::features, "be [tokens, features]");
  return any(index);
}

const Shape& Operands::integers(size_t index) const {
  expect(index, any(index).kind == ValueKind::integers, "be integers ({type: int})");
  return any(index);
}

const Shape& Operands::scores(size_t index) const {
  expect(index, any(index).is_scores(), "be attention scores");
  return any(index);
}

const Shape& Operands::floats(size_t index) const {
  expect(index, any(index).kind != ValueKind::integers, "not be integers");
  return any(index);
}

void Operands::expect_axis(size_t index, Axis axis) const {
  expect(index, any(index).axis == axis, fmt::format("be on the axis '{}'", graph_.axes[axis]));
}

void Operands::expect_keep(size_t index, Axis axis) const {
  expect(index, features(index).width == 1, "have one feature");
  expect_axis(index, axis);
}

size_t Operands::heads(size_t index, size_t head_dim) const {
  expect(index, features(index).width % head_dim == 0,
         fmt::format("hold whole heads of {} features", head_dim));
  return any(index).width / head_dim;
}

bool Attributes::flag(std::string_view name) const {
  return about(name, [&] { return get(name).flag(); });
}

double Attributes::number(std::string_view name) const { return finite_number(name, get(name)); }

std::vector<double> Attributes::numbers(std::string_view name, size_t count,
                                        std::string_view what) const {
  const Param::List items = about(name, [&] { return get(name).list(); });
  require(items.size() == count, "{}: there are {} for {}", name, items.size(),
          counted(count, what));
  std::vector<double> values(count);
  for (size_t i = 0; i < count; ++i)
    values[i] = finite_number(fmt::format("{}[{}]", name, i), items[i]);
  return values;
}

double Attributes::positive(std::string_view name) const {
  require(float(number(name)) > 0, "{} is {}, but must be positive", name, number(name));
  return number(name);
}

size_t Attributes::size(std::string_view name, size_t least) const {
  const size_t value = about(name, [&] { return get(name).size(); });
  require(value >= least, "{} is {}, but must be at least {}", name, value, least);
  return value;
}

std::string Attributes::text(std::string_view name) const {
  return about(name, [&] { return get(name).text(); });
}

size_t Attributes::choice(std::string_view name, const std::vector<std::string>& options) const {
  const auto option = std::ranges::find(options, text(name));
  if (option == options.end()) {
    fail("{} cannot be '{}'{}", name, text(name), suggest(text(name), options));
  }
  return option - options.begin();
}

std::optional<WeightRef> Attributes::vector(std::string_view name, WeightRole role,
                                            size_t size) const {
  if (!has(name) || get(name) == false) return std::nullopt;
  if (role != WeightRole::bias || get(name) != true) return WeightRef{text(name), role, size};
  constexpr std::string_view kEnding = "weight";
  const std::string weight = get("weight").is_text() ? text("weight") : "";
  require(weight.ends_with(kEnding), "'bias: true' needs a weight whose name ends in 'weight'");
  return WeightRef{weight.substr(0, weight.size() - kEnding.size()) + "bias", role, size};
}

const AttributeSpec& OpKind::attribute(std::string_view key) const {
  const auto spec = std::ranges::find(attributes, key, &AttributeSpec::name);
  if (spec == attributes.end()) {
    fail("{} has no attribute '{}'{}", name, key, suggest(key, attributes, &AttributeSpec::name));
  }
  return *spec;
}

Built OpKind::make(const Operands& operands, const Params& given) const {
  if (operands.size() < least_inputs || operands.size() > most_inputs) {
    fail("{} takes {}{} input{}, but 'in' gives {}", name, least_inputs,
         most_inputs == least_inputs ? ""
         : most_inputs == SIZE_MAX   ? " or more"
                                     : fmt::format(" or {}", most_inputs),
         most_inputs == 1 ? "" : "s", operands.size());
  }
  Params values;
  for (const auto& [key, value] : given) {
    attribute(key);
    if (!value.is_null()) values.emplace(key, value);
  }
  for (const AttributeSpec& spec : attributes) {
    if (spec.fallback) values.emplace(spec.name, *spec.fallback);
    require(values.contains(spec.name), "{} needs the attribute '{}'", name, spec.name);
  }
  return build(operands, Attributes(std::move(values)));
}

// Each is defined in the file of this folder that has its name.
std::vector<OpKind> attention_kinds();
std::vector<OpKind> layout_kinds();
std::vector<OpKind> linear_kinds();
std::vector<OpKind> lookup_kinds();
std::vector<OpKind> step_kinds();

const std::vector<OpKind>& op_kinds() {
  static const std::vector<OpKind> kinds = [] {
    std::vector<OpKind> all;
    for (const auto group :
         {attention_kinds, layout_kinds, linear_kinds, lookup_kinds, step_kinds}) {
      std::ranges::move(group(), std::back_inserter(all));
    }
    return all;
  }();
  return kinds;
}

const OpKind& op_kind(std::string_view name) {
  const auto kind = std::ranges::find(op_kinds(), name, &OpKind::name);
  if (kind == op_kinds().end()) {
    fail("unknown op '{}'{}", name, suggest(name, op_kinds(), &OpKind::name));
  }
  return *kind;
}

}  // namespace fuselet::runtime
