#pragma once

#include "fuselet/model.h"

namespace fuselet {

/// One pass over seeded random inputs.
struct Workload {
  size_t tokens = 128;
  /// Independent sequences.
  size_t batch = 1;
  /// Tokens that are already in the KV cache.
  size_t depth = 0;
  /// The tokens come one at a time, through the KV cache.
  bool decode = false;
};

/// What this machine can do at best, measured with fuselet's own kernels.
struct Limits {
  double float32_gflops = 0;
  double memory_gb_per_s = 0;
  /// Of reading 12 MiB again and again.
  double cache_gb_per_s = 0;
};
Limits measure_limits(size_t threads = 0, const std::string& isa = "");

struct BenchOptions {
  Workload workload;
  /// Then so many tokens one at a time, at the workload's depth.
  size_t decode = 0;
  /// The time to spend on each figure. At least four passes are made.
  double seconds = 2;
};

struct Benchmark {
  std::string name;
  std::string isa;
  size_t threads = 0;
  BenchOptions options;
  /// Of one pass, with a 99% confidence interval.
  double median_ms = 0;
  double low_ms = 0;
  double high_ms = 0;
  double tokens_per_s = 0;
  double decode_tokens_per_s = 0;

  std::string text() const;
  std::string json() const;
};
Benchmark bench(const Model& model, const BenchOptions& options = {});

struct ProfileOptions {
  Workload workload;
  /// The time to spend on the comparison.
  double seconds = 2;
};

struct NodeProfile {
  std::string name;
  std::string op;
  /// The nodes of the unfused graph that it stands for.
  std::vector<size_t> origins;
  double median_ms = 0;
  /// Modelled from shapes, not measured.
  double flops = 0;
  double bytes = 0;
};

struct GraphProfile {
  double median_ms = 0;
  size_t workspace_bytes = 0;
  std::vector<NodeProfile> nodes;
};

struct Profile {
  std::string name;
  std::string isa;
  size_t threads = 0;
  Workload workload;
  GraphProfile fused;
  GraphProfile unfused;
  /// Unfused time over fused, with a 99% confidence interval.
  double speedup = 0;
  double speedup_low = 0;
  double speedup_high = 0;
  double max_abs_diff = 0;

  std::string text() const;
  std::string json() const;
};

/// Times the target fused and unfused, in turns, on the same kernels and the same weights.
Profile profile(const Target& target, const LoadOptions& load = {},
                const ProfileOptions& options = {});

struct Explanation {
  std::string text;
  std::string json;
};

/// The graph before and after fusion, each fusion made or refused, and the arena plan.
Explanation explain(const Target& target, const LoadOptions& load = {},
                    const Workload& workload = {});

}  // namespace fuselet
