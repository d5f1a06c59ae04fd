#include "models/files/json.h"

#include <nlohmann/json.hpp>

#include "models/files/file.h"
#include "runtime/messages.h"

namespace fuselet::models {
namespace {

constexpr size_t kMostJsonBytes = size_t{100} << 20;
constexpr size_t kDeepestJson = 64;

class ParamMaker final : public nlohmann::json::json_sax_t {
 public:
  Param result;

  bool null() override { return add({}); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(int64_t value) override { return add(value); }
  bool number_unsigned(uint64_t value) override { return add(value); }
  bool number_float(double value, const std::string& /*text*/) override { return add(value); }
  bool string(std::string& value) override { return add(std::move(value)); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(size_t /*size*/) override { return open(); }
  bool start_array(size_t /*size*/) override { return open(); }
  bool end_object() override { return close(std::move(open_.back().entries)); }
  bool end_array() override { return close(std::move(open_.back().items)); }
  bool key(std::string& key) override {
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

  bool open() {
    require(open_.size() < kDeepestJson, "the JSON is nested more than {} deep", kDeepestJson);
    open_.emplace_back();
    return true;
  }
  bool close(Param value) {
    open_.pop_back();
    return add(std::move(value));
  }
  bool add(Param value) {
    if (open_.empty()) {
      result = std::move(value);
    } else if (Container& container = open_.back(); container.key) {
      container.entries.emplace(std::move(*container.key), std::move(value));
    } else {
      container.items.push_back(std::move(value));
    }
    return true;
  }

  std::vector<Container> open_;
};

}  // namespace

Param parse_json(std::string_view text) {
  refuse_lookalikes(text);
  ParamMaker maker;
  nlohmann::json::sax_parse(text, &maker);
  return maker.result;
}

Param read_json(const std::filesystem::path& path) {
  return at(path.string(), [&] { return parse_json(read_file(path, kMostJsonBytes)); });
}

}  // namespace fuselet::models
