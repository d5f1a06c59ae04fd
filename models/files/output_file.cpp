#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <random>

#include "fuselet/files.h"
#include "ops/support.h"

namespace fuselet {

namespace fs = std::filesystem;

OutputFile::OutputFile(const fs::path& path) : path_(path) {
  struct stat old{};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    descriptor_ = open(path.c_str(), O_WRONLY | O_CLOEXEC);
    check(descriptor_ >= 0);
    return;
  }
  check(!exists || access(path.c_str(), W_OK) == 0);
  // Through a symbolic link, it is the file behind it that is replaced.
  std::error_code error;
  target_ = fs::weakly_canonical(fs::absolute(path, error), error);
  require(!error && target_.has_filename(), "'{}' cannot be written: it names no file",
          path.string());
  draft_ = target_.parent_path() / fmt::format(".fuselet-{:08x}.tmp", std::random_device()());
#ifdef O_TMPFILE
  // A file without a name vanishes with the process, however that ends.
  descriptor_ = open(target_.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
#endif
  if (descriptor_ < 0) {
    descriptor_ = open(draft_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
    check(descriptor_ >= 0);
    named_ = true;
  }
  if (exists) fchmod(descriptor_, old.st_mode & 0777);
}

OutputFile::~OutputFile() {
  close(descriptor_);
  if (named_) unlink(draft_.c_str());
}

void OutputFile::check(bool succeeded) const {
  if (succeeded) return;
  fail("{}: cannot be written: {}", path_.string(), std::generic_category().message(errno));
}

void OutputFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
    check(count >= 0 || errno == EINTR);
    bytes.remove_prefix(std::max<ssize_t>(count, 0));
  }
}

void OutputFile::rewrite_start(std::string_view bytes) {
  check(pwrite(descriptor_, bytes.data(), bytes.size(), 0) == ssize_t(bytes.size()));
}

void OutputFile::flush() { check(target_.empty() || fdatasync(descriptor_) == 0); }

void OutputFile::commit() {
  if (target_.empty()) return;
  flush();
  if (!named_) {
    const std::string self = fmt::format("/proc/self/fd/{}", descriptor_);
    check(linkat(AT_FDCWD, self.c_str(), AT_FDCWD, draft_.c_str(), AT_SYMLINK_FOLLOW) == 0);
    named_ = true;
  }
  check(rename(draft_.c_str(), target_.c_str()) == 0);
  named_ = false;
}

}  // namespace fuselet
