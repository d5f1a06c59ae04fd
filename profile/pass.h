#pragma once

#include "fuselet/profile.h"
#include "fuselet/session.h"

namespace fuselet::profiler {

/// A workload that can be run on a model again and again.
class Pass {
 public:
  Pass(const Model& model, const Workload& workload, const std::atomic<bool>* cancel = nullptr);

  /// Runs it, and returns the seconds that it took. Getting to its depth does not count.
  double run(runtime::Observer* observer = nullptr);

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

/// Whether it goes through the KV cache.
inline bool steps(const Workload& workload) { return workload.decode || workload.depth > 0; }

/// As in "512 tokens x 4 sequences after 1024".
std::string describe(const Workload& workload);

}  // namespace fuselet::profiler
