#pragma once

#include <cstddef>
#include <memory>
#include <span>

namespace fuselet::ops {

inline constexpr size_t kAlignment = 64;

/// Uninitialised memory, aligned to kAlignment, on huge pages when it is large. Copies share it.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(size_t size);

  std::byte* data() const { return data_.get(); }
  size_t size() const { return size_; }
  operator std::span<std::byte>() const { return {data(), size_}; }

 private:
  friend class Pool;
  std::shared_ptr<std::byte> data_;
  size_t size_ = 0;
};

/// Cuts buffers from large blocks, so that small weights lie on huge pages too.
class Pool {
 public:
  /// Optional. One block for all that is to come wastes no part of a huge page.
  void reserve(size_t size);
  Buffer take(size_t size);

 private:
  Buffer block_;
  size_t used_ = 0;
};

}  // namespace fuselet::ops
