#include "models/yaml/scope.h"

#include <algorithm>

namespace fuselet::models {
namespace {

constexpr size_t kLongestText = 4096;
constexpr size_t kMostItems = 100'000;
constexpr size_t kMostItemsRead = 10'000'000;
constexpr size_t kDeepestParam = 64;
constexpr std::string_view kNameLetters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";

std::string_view leading_name(std::string_view text) {
  return text.substr(0, text.find_first_not_of(kNameLetters));
}

/// Such as "silu" or "self_attn.q_proj".
bool is_word(std::string_view text) {
  const auto fits = [](char c) {
    return c == '.' || kNameLetters.find(c) != std::string_view::npos;
  };
  return !text.empty() && text[0] > '9' && std::ranges::all_of(text, fits);
}

bool is_expression(std::string_view text) {
  try {
    Expression::parse(text);
    return true;
  } catch (const Error&) {
    return false;
  }
}

/// Lists of lists share their items, so a few params could otherwise hold astronomically many.
void count_items(const Param& value, size_t depth, size_t& count) {
  count += 1 + (value.is_text() ? value.text().size() / 64 : 0);
  require(count <= kMostItems && depth <= kDeepestParam,
          "a param is limited to {} items, nested {} deep", kMostItems, kDeepestParam);
  if (value.is_list()) {
    for (const Param& item : value.list()) count_items(item, depth + 1, count);
  } else if (value.is_map()) {
    for (const auto& [key, item] : value.map())
      count_items(item, depth + 1, count += key.size() / 64);
  }
}

/// The length of the bracketed text at the start, brackets included.
size_t bracketed_length(std::string_view text) {
  int depth = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    depth += text[i] == '(' ? 1 : text[i] == ')' ? -1 : 0;
    if (depth == 0) return i + 1;
  }
  return text.size();
}

}  // namespace

void Scope::Shared::count_reading(size_t items) {
  require((items_read += items) <= kMostItemsRead,
          "with its repeats, blocks and params written out, the file passes the limit of {} items",
          kMostItemsRead);
}

void Scope::define(const std::vector<Yaml::Entry>& params) {
  for (const auto& [key, source] : params) entries_[key->scalar] = {source.get()};
}

void Scope::replace(const std::string& name, const Param& value, bool read_text) {
  if (!owns(name)) fail("there is no param '{}'{}", name, suggest_key(name, entries_));
  if (!read_text || !value.is_text()) return set(name, value);
  replacements_.push_back(parse_yaml(value.text(), "the value that was set"));
  entries_[name] = {replacements_.back().get()};
}

std::optional<Param> Scope::find(const std::string& name) {
  const auto found = entries_.find(name);
  if (found == entries_.end()) return outer_ != nullptr ? outer_->find(name) : std::nullopt;
  Entry& entry = found->second;
  if (!entry.value) {
    const auto read = [&] {
      require(!entry.in_progress, "it depends on itself");
      entry.in_progress = true;
      entry.value = value(*entry.source);
    };
    const std::string subject = fmt::format("param '{}'", name);
    shows_places_ ? at(entry.source->place() + ": " + subject, read) : about(subject, read);
  }
  size_t count = 0;
  about(name, [&] { count_items(*entry.value, 0, count); });
  shared_.count_reading(count);
  return entry.value;
}

std::vector<std::string> Scope::known() const {
  auto names = outer_ != nullptr ? outer_->known() : std::vector<std::string>();
  for (const auto& [name, entry] : entries_) names.push_back(name);
  return names;
}

size_t Scope::features(const std::string& input) {
  require(features_ != nullptr, "features() has no meaning here");
  return features_(input);
}

Param Scope::expression(const Yaml& source) {
  Param::List items;
  Param::Map entries;
  switch (source.kind) {
    case Yaml::Kind::null: return {};
    case Yaml::Kind::scalar:
      return source.scalar.starts_with('$') ? interpolate(source.scalar)
                                            : Expression::parse(source.scalar).evaluate(*this);
    case Yaml::Kind::list:
      for (const Yaml::Ptr& item : source.items) items.push_back(value(*item));
      return items;
    case Yaml::Kind::map: break;
  }
  for (const auto& [key, item] : source.entries) entries[key->scalar] = value(*item);
  return entries;
}

Param Scope::value(const Yaml& source) {
  const std::string& text = source.scalar;
  if (text.find('$') != std::string::npos) return interpolate(text);
  if (is_word(text) && !has(std::string(leading_name(text))) && !constant(text)) {
    auto& doubts = shared_.doubts;
    if (!doubts.contains(text) && doubts.size() < 256) doubts[text] = suggest(text, known());
    return text;
  }
  return source.quoted && !is_expression(text) ? text : expression(source);
}

Param Scope::text(const Yaml& source) {
  if (source.kind == Yaml::Kind::null) return {};
  const std::string& text = source.text("this");
  if (const auto param = find(text); param && !param->is_number()) return *param;
  if (const auto word = constant(text)) return *word;
  const bool conditional =
      text.find(" if ") != std::string::npos && text.find('$') == std::string::npos;
  return conditional ? expression(source) : interpolate(text);
}

Param Scope::interpolate(std::string_view text) {
  std::string result;
  for (size_t dollar = 0; (dollar = text.find('$')) != std::string_view::npos;) {
    result += text.substr(0, dollar);
    text.remove_prefix(dollar + 1);
    const size_t length =
        text.starts_with('(') ? bracketed_length(text) : leading_name(text).size();
    require(length > 0, "a name or an expression in round brackets must follow '$'");
    Param part = Expression::parse(text.substr(0, length)).evaluate(*this);
    text.remove_prefix(length);
    if (result.empty() && text.empty()) return part;
    result += part.is_number() ? part.show() : part.text();
    require(result.size() <= kLongestText, "text is limited to {} characters", kLongestText);
  }
  return result.append(text);
}

}  // namespace fuselet::models
