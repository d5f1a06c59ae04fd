#include "models/weights/named.h"

#include "runtime/messages.h"

namespace fuselet::models {

void NamedWeights::add(const std::string& name, Reader reader,
                       std::shared_ptr<const MappedFile> file, std::string_view bytes) {
  require(entries_.emplace(name, Entry{std::move(reader), std::move(file), bytes}).second,
          "the weight '{}' appears twice", name);
}

std::string NamedWeights::respelled(const std::string& name) const {
  std::string result;
  for (size_t start = 0; start < name.size();) {
    const std::string_view rest = std::string_view(name).substr(start);
    std::string_view ours = rest.substr(0, rest.find('.'));
    std::string_view theirs = ours;
    // Of two runs that both match, the longer sorts later.
    for (const auto& [run, other] : spellings_.parts) {
      if (!rest.starts_with(run) || (rest.size() > run.size() && rest[run.size()] != '.')) continue;
      ours = run;
      theirs = other;
    }
    result.append(start > 0 ? "." : "").append(theirs);
    start += ours.size() + 1;
  }
  return result;
}

std::optional<std::string> NamedWeights::stored_name(const std::string& name) const {
  for (const bool respell : {false, true}) {
    const std::string spelled = respell ? respelled(name) : name;
    if (entries_.contains(prefix_ + spelled)) return prefix_ + spelled;
    for (const std::string& prefix : spellings_.prefixes) {
      std::string whole = prefix_;
      if (entries_.contains(whole.append(prefix).append(spelled))) return whole;
    }
  }
  return std::nullopt;
}

bool NamedWeights::are_equal(const std::string& copy, const std::string& original) {
  const auto copy_name = stored_name(copy);
  const auto original_name = stored_name(original);
  if (!copy_name || !original_name) return false;
  const Entry& a = entries_.at(*copy_name);
  const Entry& b = entries_.at(*original_name);
  if (a.bytes.empty() || a.bytes.size() != b.bytes.size()) return false;
  constexpr size_t kChunk = size_t{4} << 20;
  for (size_t start = 0; start < a.bytes.size(); start += kChunk) {
    const bool equal = a.bytes.substr(start, kChunk) == b.bytes.substr(start, kChunk);
    for (const Entry* entry : {&a, &b}) entry->file->release(entry->bytes.substr(start, kChunk));
    if (!equal) return false;
  }
  copies_.insert(*copy_name);
  return true;
}

runtime::StoredWeight NamedWeights::find(const runtime::WeightRef& weight) const {
  if (const auto name = stored_name(weight.name)) {
    const Entry& entry = entries_.at(*name);
    auto stored = about(fmt::format("the weight '{}' in {}", *name, origin_), entry.read);
    if (!entry.file) return stored;
    stored.owner = entry.file;
    stored.release = [file = entry.file.get()](const ops::ConstMatrix& part) {
      const size_t size = ((part.rows - 1) * part.stride + part.width) * size_of(part.dtype);
      file->release({static_cast<const char*>(part.data), size});
    };
    return stored;
  }
  const std::string name = prefix_ + weight.name;
  const std::string other = respelled(weight.name);
  // A family's names are not mistyped.
  const bool of_family = !spellings_.prefixes.empty() || !spellings_.parts.empty();
  std::string hint = of_family ? "" : suggest_key(name, entries_);
  for (const auto& [known, entry] : entries_) {
    if (!known.ends_with("." + weight.name)) continue;
    hint = fmt::format("; did you mean the prefix '{}'?",
                       known.substr(0, known.size() - weight.name.size()));
    break;
  }
  fail("there is no weight '{}'{} in {}{}", name,
       other != weight.name ? fmt::format(" or '{}'", other) : "", origin_, hint);
}

}  // namespace fuselet::models
