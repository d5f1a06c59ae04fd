// Eight threads make mixed calls on one model. Every result must have the bits of the serial one.
#include <fmt/format.h>
#include <malloc.h>
#include <unistd.h>

#include <deque>
#include <fstream>
#include <random>

#include "fuselet/session.h"
#include "tests/concurrency/threads.h"

namespace fuselet::test {
namespace {

constexpr size_t kCallers = 8;
constexpr size_t kLength = 32;
constexpr size_t kVocabulary = 37;
#ifdef FUSELET_SANITIZED
constexpr size_t kCalls = 2'000;
#else
constexpr size_t kCalls = 100'000;
#endif

/// A sequence of ids, with its logits from one pass on one thread.
struct Serial {
  Array ids;
  Array logits;

  ConstTensor tokens(size_t first, size_t count) const { return {&ids.values[first], {count}}; }
};

class Caller {
 public:
  Caller(const Model& model, std::span<const Serial> serials, size_t seed)
      : session_(model, {.threads = 1 + seed % 3}), serials_(serials), random_(seed) {}

  void call() {
    const Serial& any = serials_[below(serials_.size())];
    const size_t count = 1 + below(kLength);
    const size_t kind = below(100);
    if (kind < 45) return step();
    if (kind < 60) return run(session_, any, count);
    if (kind < 70) {
      session_.run({{"ids", any.tokens(0, count)}}, {{"logits", room(1)}}, {.last_only = true});
      return expect(any, count - 1, 1);
    }
    if (kind < 80) return run_ragged(any, count / 2);
    if (kind < 87) return void(session_.rewind(below(session_.position() + 1)));
    if (kind < 97) return fail_a_step(kind < 92);
    Session brief(session_.model());
    run(brief, any, count);
  }

 private:
  size_t below(size_t bound) { return random_() % bound; }
  Tensor room(size_t rows) { return {logits_.values.data(), {rows, kVocabulary}}; }

  void expect(const Serial& serial, size_t first, size_t count, size_t at = 0) const {
    EXPECT_TRUE(same_bits(ops::ConstMatrix(logits_).take_rows(at, count),
                          ops::ConstMatrix(serial.logits).take_rows(first, count)));
  }

  void run(Session& session, const Serial& serial, size_t count) {
    session.run({{"ids", serial.tokens(0, count)}}, {{"logits", room(count)}});
    expect(serial, 0, count);
  }

  void run_ragged(const Serial& serial, size_t count) {
    const std::array lengths{count, size_t{3}};
    std::vector ids(serial.ids.values.data(), serial.ids.values.data() + count);
    ids.insert(ids.end(), stepped_->ids.values.data(), stepped_->ids.values.data() + 3);
    session_.run({{"ids", {ids.data(), {ids.size()}}, lengths}}, {{"logits", room(ids.size())}});
    expect(serial, 0, count);
    expect(*stepped_, 0, 3, count);
  }

  void step() {
    if (session_.position() == kLength) {
      session_.reset();
      stepped_ = &serials_[below(serials_.size())];
    }
    const size_t first = session_.position();
    const size_t count = std::min(kLength - first, below(4) == 0 ? 1 + below(12) : 1);
    session_.step({{"ids", stepped_->tokens(first, count)}}, {{"logits", room(count)}});
    expect(*stepped_, first, count);
  }

  void fail_a_step(bool cancelled) {
    const std::atomic<bool> cancel = cancelled;
    const int32_t id = cancelled ? 0 : kVocabulary;
    const size_t position = session_.position();
    EXPECT_REFUSED(session_.step({{"ids", {&id, {1}}}}, {{"logits", room(1)}}, {.cancel = &cancel}),
                   cancelled ? "cancelled" : "37");
    EXPECT_EQ(session_.position(), position);
  }

  Session session_;
  std::span<const Serial> serials_;
  const Serial* stepped_ = serials_.data();
  std::minstd_rand random_;
  Array logits_{{kLength, kVocabulary}};
};

struct Memory {
  size_t heap = mallinfo2().uordblks + mallinfo2().hblkhd;
  size_t resident = 0;

  Memory() {
    std::ifstream("/proc/self/statm") >> resident >> resident;
    resident *= sysconf(_SC_PAGESIZE);
  }
};

TEST_F(Concurrency, ASoakKeepsMemoryFlatAndEveryResultEqualToTheSerialOne) {
  const Model model = load("tests/models/fixtures/qwen2_sliding");
  std::vector<Serial> serials;
  std::deque<Caller> callers;
  for (uint64_t seed = 0; seed < 16; ++seed) {
    const Arrays inputs = model.random_inputs(kLength, 0, seed);
    serials.push_back({inputs.at("ids"), Session(model, {.threads = 1}).run(inputs).at("logits")});
  }
  for (size_t seed = 1; seed <= kCallers; ++seed) callers.emplace_back(model, serials, seed);
  const auto make_calls = [&](size_t count) {
    on_threads(kCallers, [&](size_t index) {
      for (size_t i = 0; i < count / kCallers && !HasFailure(); ++i) callers[index].call();
    });
    return Memory();
  };
  [[maybe_unused]] const Memory warm = make_calls(kCalls / 5);
  [[maybe_unused]] const Memory after = make_calls(kCalls);
#ifndef FUSELET_SANITIZED  // their allocators hold on to freed memory, and ASan looks for leaks
  EXPECT_LT(after.heap, warm.heap + (256 << 10));
  EXPECT_LT(after.resident, warm.resident + (8 << 20));
  RecordProperty("heap", fmt::format("{} to {}", warm.heap, after.heap));
  RecordProperty("resident", fmt::format("{} to {}", warm.resident, after.resident));
#endif
}

}  // namespace
}  // namespace fuselet::test
