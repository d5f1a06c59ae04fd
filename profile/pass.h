#pragma once

#include "fuselet/profile.h"
#include "fuselet/session.h"

namespace fuselet::profiler {

/// A workload that can be run on a model again and again.
class Pass {
 public:
  Pass(const Model& model, const Workload& workload);

  /// Runs it, and returns the seconds that it took.
  double run(runtime::Observer* observer = nullptr);
  /// Runs it `steps` times in a row through the KV cache, and returns the seconds of all.
  double run_steps(size_t steps, runtime::Observer* observer = nullptr);

  const Session& session() const { return session_; }
  const Arrays& outputs() const { return outputs_; }

 private:
  void return_to_depth();

  Workload workload_;
  CallOptions options_;
  Session session_;
  Arrays inputs_;
  Arrays outputs_;
};

/// As in "512 tokens x 4 sequences after 1024".
std::string describe(const Workload& workload);

}  // namespace fuselet::profiler
