#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "fuselet/ops/context.h"
#include "ops/support.h"

namespace fuselet::ops {

Tuning Tuning::parse(std::string_view text) {
  struct Field {
    std::string_view name;
    size_t Tuning::* member;
    size_t least;
    size_t most;
  };
  static constexpr Field kFields[] = {
      {"block_rows", &Tuning::block_rows, 0, 4096},
      {"tile_panels", &Tuning::tile_panels, 1, 256},
      {"prefetch_bytes", &Tuning::prefetch_bytes, 0, 1 << 20},
      {"query_rows", &Tuning::query_rows, 1, 4096},
      {"thread_nanoseconds", &Tuning::thread_nanoseconds, 0, 1'000'000'000},
  };
  Tuning tuning;
  while (!text.empty()) {
    const std::string_view item = text.substr(0, text.find(','));
    text.remove_prefix(std::min(text.size(), item.size() + 1));
    const std::string_view name = item.substr(0, item.find('='));
    const Field* field = std::ranges::find(kFields, name, &Field::name);
    require(field != std::end(kFields), "tuning: there is no setting '{}'", name);
    size_t& value = tuning.*field->member;
    const std::string_view digits = item.substr(std::min(item.size(), name.size() + 1));
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    require(error == std::errc() && end == digits.data() + digits.size() && value >= field->least &&
                value <= field->most,
            "tuning: {} must be a whole number from {} to {}", name, field->least, field->most);
  }
  return tuning;
}

Tuning Tuning::from_environment() {
  const char* text = std::getenv("FUSELET_TUNING");
  return parse(text != nullptr ? text : "");
}

}  // namespace fuselet::ops
