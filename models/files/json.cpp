#include "models/files/json.h"

#include <nlohmann/json.hpp>

#include "models/files/file.h"
#include "runtime/messages.h"

namespace fuselet::models {
namespace {

constexpr size_t kMostJsonBytes = size_t{100} << 20;
constexpr size_t kMostJsonValues = 2'000'000;
constexpr size_t kDeepestJson = 64;

class ParamMaker final : public nlohmann::json::json_sax_t {
 public:
  explicit ParamMaker(std::span<const JsonTap> taps) : taps_(taps) {}

  Param result;

  bool null() override { return add({}); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(int64_t value) override { return add(value); }
  bool number_unsigned(uint64_t value) override { return add(value); }
  bool number_float(double value, const std::string& /*text*/) override { return add(value); }
  bool string(std::string& value) override { return tapped(value) || add(std::move(value)); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(size_t /*size*/) override { return open(); }
  bool start_array(size_t /*size*/) override { return open(); }
  bool end_object() override { return close(&Container::entries); }
  bool end_array() override { return close(&Container::items); }
  bool key(std::string& key) override {
    if (tapped(key)) return true;
    require(!open_.back().entries.contains(key), "the key '{}' appears twice", key);
    open_.back().key = std::move(key);
    return true;
  }
  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const nlohmann::json::exception& error) override {
    const std::string_view message = error.what();
    fail("the JSON is damaged or cut off: {}", message.substr(message.find(' ') + 1, 200));
  }

 private:
  struct Container {
    Param::List items;
    Param::Map entries;
    std::optional<std::string> key;
  };

  bool tapped(std::string_view text) {
    if (tap_depth_ > 0) tap_->on_text(text, tap_depth_);
    return tap_depth_ > 0;
  }
  bool open() {
    if (tap_depth_ == 0) {
      tap_ = std::ranges::find_if(taps_, [&](const JsonTap& tap) {
        return std::ranges::equal(open_, tap.path, [](const Container& container, const auto& key) {
          return container.key == key;
        });
      });
    }
    if (tap_ != taps_.end()) return ++tap_depth_ > 0;
    require(open_.size() < kDeepestJson, "the JSON is nested more than {} deep", kDeepestJson);
    open_.emplace_back();
    return true;
  }
  template <class Contents>
  bool close(Contents Container::* contents) {
    if (tap_depth_ > 0) return --tap_depth_ > 0 || add({});
    const Param value = std::move(open_.back().*contents);
    open_.pop_back();
    return add(value);
  }
  bool add(const Param& value) {
    require(tap_depth_ > 0 || ++kept_ <= kMostJsonValues, "the JSON has more than {} values",
            kMostJsonValues);
    if (tap_depth_ > 0) {
      tap_->on_other(value);
    } else if (open_.empty()) {
      result = value;
    } else if (Container& container = open_.back(); container.key) {
      container.entries.emplace(std::move(*container.key), value);
    } else {
      container.items.push_back(value);
    }
    return true;
  }

  std::vector<Container> open_;
  std::span<const JsonTap> taps_;
  std::span<const JsonTap>::iterator tap_;
  size_t tap_depth_ = 0;
  size_t kept_ = 0;
};

}  // namespace

Param parse_json(std::string_view text, std::span<const JsonTap> taps) {
  refuse_lookalikes(text);
  refuse_utf16(text);
  require(!text.empty(), "the file is empty");
  ParamMaker maker(taps);
  nlohmann::json::sax_parse(text, &maker);
  return maker.result;
}

Param read_json(const std::filesystem::path& path, std::span<const JsonTap> taps) {
  return at(path.string(), [&] { return parse_json(read_file(path, kMostJsonBytes), taps); });
}

}  // namespace fuselet::models
