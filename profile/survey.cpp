#include "profile/survey.h"

#include <algorithm>
#include <thread>

#include "models/loader.h"
#include "runtime/executor.h"
#include "runtime/timing.h"

namespace fuselet::profiler {
namespace {

class Surveyor final : public runtime::Observer {
 public:
  Surveyor(const Session& session, const Limits& limits, GraphProfile& profile)
      : program_(session.model().compiled().program),
        limits_(limits),
        profile_(profile),
        entries_(profile.schedule.size()),
        work_(session.threads()),
        kept_bytes_(double(session.cache_bytes())) {
    for (NodeProfile& node : profile.nodes) {
      for (const size_t turn : node.turns) entries_[turn] = &node;
    }
    for (const runtime::Kernel& kernel : program_.kernels)
      kept_bytes_ += double(kernel.weight_bytes);
  }

  void before(size_t /*node*/) override { node_start_ = now(); }
  void work_starts(size_t worker) override {
    work_[worker].push_back({std::this_thread::get_id(), now()});
  }
  void work_ends(size_t worker) override { work_[worker].back().end = now(); }

  void after(size_t node, const runtime::Frame& frame) override {
    profile_.spans.push_back({node, 0, node_start_, now()});
    for (std::vector<Work>& parts : work_) {
      for (const Work& part : parts) {
        // Work before the node began was the conversion of an input.
        if (part.start < node_start_) continue;
        const size_t lane = lanes_.emplace(part.thread, lanes_.size() + 1).first->second;
        profile_.spans.push_back({node, lane, part.start, part.end});
      }
      parts.clear();
    }
    if (frame.outputs[0].rows > 0) add_cost(node, frame);
  }

 private:
  struct Work {
    std::thread::id thread;
    double start = 0;
    double end = 0;
  };

  double now() const { return clock_.seconds() * 1e6; }

  std::pair<const char*, double> peak_of(runtime::Precision precision) const {
    switch (precision) {
      case runtime::Precision::float32: return {"float32", limits_.float32_gflops};
      case runtime::Precision::paired: return {"paired float32", limits_.paired_gflops};
      // An instruction takes half as many int16 as int8.
      case runtime::Precision::int16: return {"int16", limits_.int8_gops / 2};
      case runtime::Precision::int8: break;
    }
    return {"int8", limits_.int8_gops};
  }

  // Weights and cached keys come round only after all the others, while operands were just made.
  // So each is priced at the bandwidth of the smallest cache that could have held it.
  void add_cost(size_t node, const runtime::Frame& frame) {
    const runtime::Cost cost = program_.graph.nodes[node].op->cost(frame.batch);
    const runtime::Kernel& kernel = program_.kernels[node];
    const double kept = kernel.cache_bytes(cost) + double(kernel.weight_bytes);
    double operands = 0;
    for (const auto& matrices : {frame.inputs, frame.outputs}) {
      for (const ops::Matrix& matrix : matrices) {
        operands += double(matrix.rows * matrix.width * size_of(matrix.dtype));
      }
    }
    NodeProfile& entry = *entries_[node];
    entry.integer = kernel.precision >= runtime::Precision::int16;
    std::tie(entry.precision, entry.peak_gflops) = peak_of(kernel.precision);
    entry.flops += cost.flops;
    entry.bytes += kept + operands;
    entry.compute_ms += cost.flops / entry.peak_gflops / 1e6;
    entry.memory_ms +=
        (kept / limits_.gb_per_s(kept_bytes_) + operands / limits_.gb_per_s(operands)) / 1e6;
  }

  const runtime::Program& program_;
  const Limits& limits_;
  GraphProfile& profile_;
  std::vector<NodeProfile*> entries_;
  /// For each worker. A worker is a role, which any thread may take.
  std::vector<std::vector<Work>> work_;
  std::map<std::thread::id, size_t> lanes_{{std::this_thread::get_id(), 1}};
  double kept_bytes_;
  runtime::Stopwatch clock_;
  double node_start_ = 0;
};

}  // namespace

void survey(Pass& pass, const Limits& limits, GraphProfile& profile) {
  Surveyor surveyor(pass.session(), limits, profile);
  pass.run(&surveyor);
}

}  // namespace fuselet::profiler
