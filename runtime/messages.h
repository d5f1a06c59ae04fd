// Helpers for errors that say where and what.
#pragma once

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

/// An error whose message already begins with a file and a line.
class LocatedError : public Error {
 public:
  using Error::Error;
};

/// Runs `body`, and puts `place` before the message of any error that has none yet.
template <class Body>
decltype(auto) at(std::string_view place, const Body& body) {
  try {
    return body();
  } catch (const LocatedError&) {
    throw;
  } catch (const Error& error) {
    throw LocatedError(fmt::format("{}: {}", place, error.what()));
  }
}

/// The same for a subject, such as an attribute's name, that a place may yet be put before.
template <class Body>
decltype(auto) about(std::string_view subject, const Body& body) {
  try {
    return body();
  } catch (const LocatedError&) {
    throw;
  } catch (const Error& error) {
    fail("{}: {}", subject, error.what());
  }
}

/// As in "1.5 MiB".
std::string bytes_text(double bytes);

}  // namespace fuselet
