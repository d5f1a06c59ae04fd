#include <atomic>
#include <cstdlib>
#include <new>

#include "tests/support/blocks.h"

namespace {

std::atomic<size_t> allocations = 0;

void* counted(size_t size, size_t alignment) {
  ++allocations;
  void* memory = nullptr;
  if (posix_memalign(&memory, alignment, size) != 0) throw std::bad_alloc();
  return memory;
}

}  // namespace

// A mapped buffer is seen too, through the shared pointer that owns it.
void* operator new(size_t size) { return counted(size, alignof(std::max_align_t)); }
void* operator new(size_t size, std::align_val_t alignment) {
  return counted(size, std::max(size_t(alignment), sizeof(void*)));
}
void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
  ++allocations;
  return std::malloc(size);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/, std::align_val_t /*alignment*/) noexcept {
  std::free(memory);
}

namespace fuselet::test {
namespace {

template <class Action>
size_t allocations_in(const Action& action) {
  const size_t before = allocations;
  action();
  return allocations - before;
}

TEST(Allocation, AWarmRunMakesNoneAndNorDoesASmallerOne) {
  fused_and_unfused([](bool fuse) {
    const LoadOptions bert{.params = {{"hidden", 48}, {"ffn", 64}}, .fuse = fuse};
    for (const Model& model :
         {small_llama({.fuse = fuse}), load("examples/bert_stack.yaml", bert)}) {
      SCOPED_TRACE(model.name());
      Session session(model, {.threads = 2});
      const Arrays large = model.random_inputs(70, 3);
      const Arrays small = model.random_inputs(9, 2);
      Arrays large_out = session.allocate_outputs(large);
      Arrays small_out = session.allocate_outputs(small);
      EXPECT_GT(allocations_in([&] { session.run(large, large_out); }), 0);
      EXPECT_EQ(allocations_in([&] { session.run(large, large_out); }), 0);
      EXPECT_EQ(allocations_in([&] { session.run(small, small_out); }), 0);
    }
  });
}

TEST(Allocation, DecodingMakesNoneWhileTheCacheHasRoom) {
  fused_and_unfused([](bool fuse) {
    Session session(small_llama({.fuse = fuse}));
    const Arrays token = session.model().random_inputs(1);
    Arrays result = session.step(token);
    const auto decode = [&](int tokens) {
      while (tokens-- > 0) session.step(token, result);
    };
    EXPECT_EQ(allocations_in([&] { decode(200); }), 0);
    decode(400);
    session.reset();
    EXPECT_EQ(allocations_in([&] { decode(600); }), 0);
  });
}

}  // namespace
}  // namespace fuselet::test
