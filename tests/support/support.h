// What tests of every folder share.
#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <functional>
#include <string>

#include "fuselet/ops/matrix.h"
#include "ops/reference.h"

/// The statement must throw fuselet::Error with `text` in its message.
#define EXPECT_REFUSED(statement, text) \
  EXPECT_THAT(::fuselet::test::error_of([&] { statement; }), ::testing::HasSubstr(text))

namespace fuselet::test {

/// Bell-shaped values that depend on the arguments alone.
Array random_array(const Dims& shape, uint32_t seed, float spread = 1, float mean = 0);
Array array_of(const Dims& shape, std::vector<float> values);

/// ‖actual − expected‖ / ‖expected‖; infinite if the shapes differ.
double relative_error(const ops::ConstMatrix& actual, const ops::reference::Values& expected);
double relative_error(const ops::ConstMatrix& actual, const ops::ConstMatrix& expected);
::testing::AssertionResult same_bits(const ops::ConstMatrix& a, const ops::ConstMatrix& b);

/// Calls `check` with each instruction set of this CPU, and names it in any failure. The
/// environment variable FUSELET_TEST_ISA picks one.
void for_each_isa(const std::function<void(const std::string& isa)>& check);

/// The message of the fuselet::Error that `action` throws, or "nothing was thrown".
std::string error_of(const std::function<void()>& action);

/// An empty folder that is removed with this object.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }
  /// Writes a file, making the folders above it, and returns its path.
  std::filesystem::path write(const std::filesystem::path& name, std::string_view bytes) const;

 private:
  std::filesystem::path path_;
};

std::string read_file(const std::filesystem::path& path);
/// The YAML samples of a page of the manual.
std::vector<std::string> yaml_samples(const std::filesystem::path& page);

}  // namespace fuselet::test
