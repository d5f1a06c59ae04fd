#include "models/files/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <system_error>

#include "runtime/messages.h"

namespace fuselet::models {
namespace {

class InputFile {
 public:
  InputFile(const std::filesystem::path& path, int flags)
      : path_(path), descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC | flags)) {
    check(descriptor_ >= 0);
  }
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile() { close(descriptor_); }

  int descriptor() const { return descriptor_; }
  void check(bool succeeded) const {
    if (!succeeded) refuse(std::generic_category().message(errno));
  }
  [[noreturn]] void refuse(std::string_view reason) const {
    throw LocatedError(fmt::format("{}: cannot be read: {}", path_.string(), reason));
  }

 private:
  std::filesystem::path path_;
  int descriptor_;
};

}  // namespace

MappedFile::MappedFile(const std::filesystem::path& path) {
  const InputFile file(path, O_NONBLOCK);
  struct stat status{};
  file.check(fstat(file.descriptor(), &status) == 0);
  if (!S_ISREG(status.st_mode)) file.refuse("it is not a regular file");
  if (status.st_size == 0) return;
  void* data = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file.descriptor(), 0);
  file.check(data != MAP_FAILED);
  bytes_ = {static_cast<const char*>(data), size_t(status.st_size)};
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

void MappedFile::release(std::string_view part) const {
  // Reading one page also maps its neighbours, as many as the largest piece of the page cache.
  constexpr size_t kReach = size_t{2} << 20;
  const size_t offset = part.data() - bytes_.data();
  const size_t first = offset / kReach * kReach;
  const size_t end = std::min(round_up(offset + part.size(), kReach), bytes_.size());
  madvise(const_cast<char*>(bytes_.data()) + first, end - first, MADV_DONTNEED);
}

void read_in_parts(const std::filesystem::path& path,
                   const std::function<void(std::string_view part)>& take) {
  const InputFile file(path, 0);
  std::array<char, 1 << 16> buffer;
  while (const ssize_t count = read(file.descriptor(), buffer.data(), buffer.size())) {
    file.check(count > 0 || errno == EINTR);
    if (count > 0) take({buffer.data(), size_t(count)});
  }
}

std::string read_file(const std::filesystem::path& path, size_t most_bytes) {
  std::string text;
  std::error_code no_size;
  if (const size_t size = file_size(path, no_size); size <= most_bytes) text.reserve(size);
  read_in_parts(path, [&](std::string_view part) {
    if (text.append(part).size() <= most_bytes) return;
    at(path.string(), [&] { refuse_lookalikes(text); });
    throw LocatedError(fmt::format("{}: cannot be read: it is larger than the limit of {}",
                                   path.string(), bytes_text(double(most_bytes))));
  });
  return text;
}

void refuse_lookalikes(std::string_view bytes) {
  require(!bytes.starts_with("version https://git-lfs"),
          "this is a Git LFS pointer, not the file itself; run 'git lfs pull'");
  require(!bytes.starts_with("<!DOCTYPE") && !bytes.starts_with("<!doctype") &&
              !bytes.starts_with("<html"),
          "this is a web page, not the file itself; download it again from its raw link");
  // A safetensors file may begin with any few bytes, but its ninth is a brace.
  if (bytes.size() <= 8 || bytes[8] == '{') return;
  const bool pickle = bytes[0] == '\x80' && bytes[1] <= 5;
  require(!pickle && !bytes.starts_with("PK\3\4"),
          "this is a pickle or a zip archive (.bin, .pt, .npz), which fuselet does not read; save "
          "weights as safetensors and arrays as .npy");
  require(!bytes.starts_with("\x1F\x8B\x08"), "this is compressed with gzip; unpack it first");
}

void refuse_utf16(std::string_view text) {
  require(!text.starts_with("\xFF\xFE") && !text.starts_with("\xFE\xFF") &&
              text.substr(0, 2).find('\0') == std::string_view::npos,
          "this is UTF-16 or no text at all; save it as UTF-8");
}

}  // namespace fuselet::models
