#include "tests/support/support.h"

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <limits>
#include <sstream>

#include "fuselet/error.h"
#include "fuselet/ops/context.h"

namespace fuselet::test {

namespace fs = std::filesystem;

Array random_array(const Dims& shape, uint32_t seed, float spread, float mean) {
  Array array(shape);
  // The sum of four uniform numbers: near enough to normal, and quick without optimisation.
  uint64_t state = seed * 0xD1342543DE82EF95;
  float* values = array.values.data();
  for (size_t i = 0, count = array.values.size(); i < count; ++i) {
    uint64_t bits = state += 0x9E3779B97F4A7C15;  // SplitMix64
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    bits ^= bits >> 31;
    const auto sum = (bits & 0xFFFF) + (bits >> 16 & 0xFFFF) + (bits >> 32 & 0xFFFF) + (bits >> 48);
    values[i] = mean + spread * ((float(sum) - 131070.5F) / 37837.2F);
  }
  return array;
}

Array array_of(const Dims& shape, std::vector<float> values) {
  EXPECT_EQ(shape.count(), values.size());
  Array array(shape);
  array.values = std::move(values);
  return array;
}

double relative_error(const ops::ConstMatrix& actual, const ops::reference::Values& expected) {
  if (actual.rows != size_t(expected.rows()) || actual.width != size_t(expected.cols())) {
    return std::numeric_limits<double>::infinity();
  }
  return ops::reference::relative_error(ops::reference::widen(actual), expected);
}

double relative_error(const ops::ConstMatrix& actual, const ops::ConstMatrix& expected) {
  return relative_error(actual, ops::reference::widen(expected));
}

::testing::AssertionResult same_bits(const ops::ConstMatrix& a, const ops::ConstMatrix& b) {
  if (a.dtype != b.dtype || a.rows != b.rows || a.width != b.width) {
    return ::testing::AssertionFailure() << "the types or shapes differ";
  }
  for (size_t row = 0; row < a.rows && a.width > 0; ++row) {
    if (std::memcmp(a.take_rows(row, 1).data, b.take_rows(row, 1).data,
                    a.width * size_of(a.dtype)) != 0) {
      return ::testing::AssertionFailure()
             << "row " << row << " differs; the relative error is " << relative_error(a, b);
    }
  }
  return ::testing::AssertionSuccess();
}

void for_each_isa(const std::function<void(const std::string& isa)>& check) {
  if (const char* only = std::getenv("FUSELET_TEST_ISA")) return check(only);
  for (const std::string& isa : ops::this_cpu().isas) {
    SCOPED_TRACE(isa);
    check(isa);
  }
}

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "nothing was thrown";
}

TemporaryFolder::TemporaryFolder() {
  std::string name = fs::temp_directory_path() / "fuselet-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::system_error(errno, std::generic_category());
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path TemporaryFolder::write(const fs::path& name, std::string_view bytes) const {
  fs::path file = path_ / name;
  fs::create_directories(file.parent_path());
  EXPECT_TRUE(std::ofstream(file, std::ios::binary) << bytes) << file;
  return file;
}

std::string read_file(const fs::path& path) {
  const std::ifstream file(path, std::ios::binary);
  EXPECT_TRUE(file.is_open()) << path;
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return bytes.str();
}

std::vector<std::string> yaml_samples(const std::filesystem::path& page) {
  constexpr std::string_view kFence = "```yaml\n";
  const std::string text = read_file(page);
  std::vector<std::string> samples;
  for (size_t start = 0; (start = text.find(kFence, start)) != std::string::npos;) {
    start += kFence.size();
    samples.push_back(text.substr(start, text.find("```", start) - start));
  }
  EXPECT_FALSE(samples.empty()) << page;
  return samples;
}

}  // namespace fuselet::test
