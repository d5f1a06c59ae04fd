#include "fuselet/ops/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <new>

#include "fuselet/tensor.h"
#include "ops/quotas.h"
#include "ops/support.h"

namespace fuselet::ops {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;

/// For those that lie wholly within the range. They take a 512th of the page faults.
void prefer_huge_pages(void* data, size_t size) {
  if (std::align(kHugePage, kHugePage, data, size) == nullptr) return;
  madvise(data, size / kHugePage * kHugePage, MADV_HUGEPAGE);
}

std::shared_ptr<std::byte> map_huge_pages(size_t size) {
  const size_t mapped = size + kHugePage;
  void* base = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(base != MAP_FAILED, "out of memory: {} MiB could not be allocated", size >> 20);
  std::byte* start = static_cast<std::byte*>(base) + -reinterpret_cast<uintptr_t>(base) % kHugePage;
  prefer_huge_pages(start, size);
  return {start, [base, mapped](std::byte*) { munmap(base, mapped); }};
}

}  // namespace

Buffer::Buffer(size_t size) : size_(size) {
  if (size >= kHugePage) {
    require_memory(size, "a buffer");
    data_ = map_huge_pages(size);
    return;
  }
  static constexpr std::align_val_t kAligned{kAlignment};
  data_ = {static_cast<std::byte*>(operator new(size, kAligned)),
           [](std::byte* data) { operator delete(data, kAligned); }};
}

void Pool::reserve(size_t size) {
  if (used_ + size <= block_.size()) return;
  block_ = Buffer(size);
  used_ = 0;
}

Buffer Pool::take(size_t size) {
  if (used_ + size > block_.size()) {
    // Blocks double, so a small model stays small. The untouched end of a block costs nothing.
    reserve(std::max(size, std::min(std::max(4 * size, 2 * block_.size()), 32 * kHugePage)));
  }
  Buffer piece;
  piece.data_ = {block_.data_, block_.data() + used_};
  piece.size_ = size;
  used_ += round_up(size, kAlignment);
  return piece;
}

}  // namespace fuselet::ops

fuselet::Array::Array(const Dims& shape) : shape(shape) {
  ops::require_memory(shape.count() * sizeof(float), "an array");
  values.reserve(shape.count());
  ops::prefer_huge_pages(values.data(), shape.count() * sizeof(float));
  values.resize(shape.count());
}
