// Text for people: errors that say where and what, and figures.
#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "ops/support.h"

namespace fuselet {

/// "; did you mean 'x'?" if one of `known` is nearly `name`. Otherwise it lists them, if they are
/// few.
std::string suggest(std::string_view name, const std::vector<std::string>& known);

template <class Range, class Name>
std::string suggest(std::string_view name, const Range& items, const Name& name_of) {
  std::vector<std::string> known;
  known.reserve(std::size(items));
  for (const auto& item : items) known.emplace_back(std::invoke(name_of, item));
  return suggest(name, known);
}

template <class Map>
std::string suggest_key(std::string_view name, const Map& map) {
  return suggest(name, map, [](const auto& entry) { return entry.first; });
}

/// The index of the item of that name. If there is none it throws, and calls the item a `what`.
template <class Range, class Name>
size_t index_named(std::string_view what, std::string_view name, const Range& items,
                   const Name& name_of) {
  const auto item = std::ranges::find(items, name, name_of);
  if (item == std::end(items)) {
    fail("there is no {} '{}'{}", what, name, suggest(name, items, name_of));
  }
  return item - std::begin(items);
}

/// An error whose message already begins with a file and a line.
class LocatedError : public Error {
 public:
  using Error::Error;
};

/// Runs `body`, and puts `subject`, such as an attribute's name, before the message of any error
/// that has no place yet.
template <class Thrown = Error, class Body>
decltype(auto) about(std::string_view subject, const Body& body) {
  try {
    return body();
  } catch (const LocatedError&) {
    throw;
  } catch (const Error& error) {
    throw Thrown(fmt::format("{}: {}", subject, error.what()));
  }
}

/// The same for a place, before which nothing more is put.
template <class Body>
decltype(auto) at(std::string_view place, const Body& body) {
  return about<LocatedError>(place, body);
}

/// As in "block.yaml:7: node 'norm'". The place may be empty.
std::string node_label(std::string_view place, std::string_view name);
/// As in "1.5 MiB".
std::string bytes_text(double bytes);
/// As in "1 thread" or "2 threads".
std::string counted(size_t count, std::string_view noun);
/// With spaces for control characters, so that users' files do not get to drive a terminal.
std::string printable(std::string line);

}  // namespace fuselet
