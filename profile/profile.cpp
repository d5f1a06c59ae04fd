#include "fuselet/profile.h"

#include <algorithm>
#include <cmath>

#include "models/boundary.h"
#include "models/loader.h"
#include "profile/pass.h"
#include "runtime/executor.h"
#include "runtime/timing.h"

namespace fuselet {
namespace {

using profiler::Pass;
using runtime::Estimate;

/// Times each node, in rounds of its own so that the totals are measured undisturbed.
class NodeTimer final : public runtime::Observer {
 public:
  explicit NodeTimer(const Model& model)
      : program_(model.compiled().program), seconds_(program_.graph.nodes.size()) {
    for (const runtime::Node& node : program_.graph.nodes) {
      nodes_.push_back({node.name, node.op->describe(), node.origins});
    }
  }

  double run(Pass& pass) {
    for (auto& samples : seconds_) samples.push_back(0);
    return pass.run(this);
  }

  void before(size_t /*node*/) override { clock_ = {}; }

  void after(size_t node, const runtime::Frame& frame) override {
    seconds_[node].back() += clock_.seconds();
    if (seconds_[node].size() > 1) return;
    const runtime::Cost cost = program_.graph.nodes[node].op->cost(frame.batch);
    nodes_[node].flops += cost.flops;
    nodes_[node].bytes += cost.cache_bytes + double(program_.kernels[node].weight_bytes);
    for (const auto& matrices : {frame.inputs, frame.outputs}) {
      for (const ops::Matrix& matrix : matrices) {
        nodes_[node].bytes += double(matrix.rows * matrix.width * size_of(matrix.dtype));
      }
    }
  }

  std::vector<NodeProfile> finish() {
    for (size_t i = 0; i < nodes_.size(); ++i)
      nodes_[i].median_ms = Estimate::of(seconds_[i]).median * 1e3;
    return nodes_;
  }

 private:
  const runtime::Program& program_;
  std::vector<std::vector<double>> seconds_;
  std::vector<NodeProfile> nodes_;
  runtime::Stopwatch clock_;
};

double largest_difference(const Arrays& a, const Arrays& b) {
  double largest = 0;
  for (const auto& [name, array] : a) {
    const std::vector<float>& other = b.at(name).values;
    for (size_t i = 0; i < other.size(); ++i) {
      if (array.values[i] == other[i]) continue;
      const double difference = std::abs(double(array.values[i]) - other[i]);
      if (std::isnan(difference)) return difference;
      largest = std::max(largest, difference);
    }
  }
  return largest;
}

Profile compare(const Model& fused, const Model& unfused, const ProfileOptions& options) {
  std::array passes{Pass(fused, options.workload), Pass(unfused, options.workload)};
  const std::array<runtime::Contestant, 2> whole{[&] { return passes[0].run(); },
                                                 [&] { return passes[1].run(); }};
  const auto seconds = runtime::take_turns(whole, options.seconds * 0.75);

  std::array timers{NodeTimer(fused), NodeTimer(unfused)};
  const std::array<runtime::Contestant, 2> by_node{[&] { return timers[0].run(passes[0]); },
                                                   [&] { return timers[1].run(passes[1]); }};
  runtime::take_turns(by_node, options.seconds * 0.25);

  // The two times of one round met the same noise, so it is their ratio that is sampled.
  std::vector<double> ratios(seconds[0].size());
  std::ranges::transform(seconds[1], seconds[0], ratios.begin(), std::divides());
  const Estimate speedup = Estimate::of(ratios);
  const auto side = [&](size_t i) {
    return GraphProfile{Estimate::of(seconds[i]).median * 1e3,
                        passes[i].session().workspace_bytes(), timers[i].finish()};
  };
  return {.name = fused.name(),
          .isa = std::string(passes[0].session().isa()),
          .threads = passes[0].session().threads(),
          .workload = options.workload,
          .fused = side(0),
          .unfused = side(1),
          .speedup = speedup.median,
          .speedup_low = speedup.low,
          .speedup_high = speedup.high,
          .max_abs_diff = largest_difference(passes[0].outputs(), passes[1].outputs())};
}

}  // namespace

Profile profile(const Target& target, const LoadOptions& load, const ProfileOptions& options) {
  return boundary([&] {
    models::Loader loader(target, load);
    const Model fused = loader.compile();
    return compare(fused, loader.compile(fusion::rule_names()), options);
  });
}

}  // namespace fuselet
