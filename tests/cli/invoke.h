// Runs the fuselet command as a user would.
#pragma once

#include <fmt/format.h>
#include <sys/wait.h>

#include <cstdlib>

#include "tests/support/support.h"

namespace fuselet::test {

struct Invocation {
  /// The exit status; above 128 after a crash.
  int status = 0;
  std::string out;
  std::string err;
};

/// `arguments` go through the shell, in `folder`, where $EXAMPLES names examples/.
inline Invocation invoke(const TemporaryFolder& folder, const std::string& arguments) {
  const TemporaryFolder streams;
  const std::string command =
      fmt::format("EXAMPLES='{}/examples'; cd '{}' && '{}' </dev/null >'{}' 2>'{}' {}; exit $?",
                  FUSELET_SOURCE_DIR, folder.path().string(), FUSELET_COMMAND,
                  (streams.path() / "out").string(), (streams.path() / "err").string(), arguments);
  const int status = std::system(command.c_str());
  return {WEXITSTATUS(status), read_file(streams.path() / "out"),
          read_file(streams.path() / "err")};
}

}  // namespace fuselet::test
