#pragma once

#include <functional>
#include <optional>

#include "fuselet/session.h"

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
  /// Of float linears, which pass that where they pair their products.
  double paired_gflops = float32_gflops;
  double int8_gops = 0;
  double memory_gb_per_s = 0;
  /// Of reading 12 MiB again and again.
  double cache_gb_per_s = 0;
  /// The same by the size of the buffer, from the fastest cache to memory.
  std::map<size_t, double> gb_per_s_by_size;

  /// The best rate to hope for when so many bytes are read again and again.
  double gb_per_s(double bytes) const;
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
  /// More than one makes a sweep.
  std::vector<Workload> workloads{Workload{}};
  /// Also times the fused graph without each rule in turn.
  bool ablate = false;
  /// The time to spend on each workload, and half as much on each rule. By default, what about a
  /// dozen rounds take, from 3 to 30.
  std::optional<double> seconds;
  /// The bytes that workspaces may take; by default, most of the free memory.
  std::optional<size_t> memory;
  /// Measured if not given.
  std::optional<Limits> limits;
  /// Called before each part of the work, with the fraction that is done.
  std::function<void(double done, const std::string& next)> progress;
};

/// How many times as fast one graph is as another, with a 99% confidence interval.
struct Speedup {
  double median = 0;
  double low = 0;
  double high = 0;
  size_t rounds = 0;

  /// From the times of three or more rounds in which the two took turns.
  static Speedup of(const std::vector<double>& before, const std::vector<double>& after);
  bool is_within_noise() const;
  /// "1.25x faster", "1.10x slower" or "no difference".
  std::string verdict() const;
};

/// A node, or the like nodes of repeated layers. Times and amounts are those of all together.
struct NodeProfile {
  /// With * for the number of a layer.
  std::string name;
  std::string op;
  /// "products", "attention", "norms" or "elementwise".
  std::string op_class;
  std::string shape;
  /// Where it was written, as "file:line".
  std::string place;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  /// The graph's inputs that it reads, and the graph's outputs that it writes.
  std::vector<std::string> graph_inputs;
  std::vector<std::string> graph_outputs;
  /// The entries of `nodes` whose results it reads.
  std::vector<size_t> sources;
  /// The entries of the unfused graph's `nodes` that it stands for.
  std::vector<size_t> origins;
  /// Its entries in `schedule`, one for each layer.
  std::vector<size_t> turns;

  double median_ms = 0;
  /// Its products are of int8 or int16.
  bool integer = false;
  /// "float32", "paired float32", "int16" or "int8", and the machine's peak for that.
  std::string precision;
  double peak_gflops = 0;
  /// Modelled from shapes, not measured.
  double flops = 0;
  double bytes = 0;
  /// What these would take at the machine's limits.
  double compute_ms = 0;
  double memory_ms = 0;

  const char* bound() const { return compute_ms > memory_ms ? "compute" : "memory"; }
  double share_of_limit() const { return std::max(compute_ms, memory_ms) / median_ms; }
};

struct GraphProfile {
  struct Turn {
    std::string name;
    double median_ms = 0;
  };
  /// A part of the arena, in use from one turn to another.
  struct Buffer {
    std::string name;
    size_t offset = 0;
    size_t bytes = 0;
    size_t first = 0;
    size_t last = 0;
  };
  /// Lane 0 holds whole turns, and each other lane the part that one thread took.
  struct Span {
    size_t turn = 0;
    size_t lane = 0;
    double start_us = 0;
    double end_us = 0;
  };

  /// If not, it was planned but not run, and has no times.
  bool fits = true;
  /// Of whole passes, with no timer between the nodes.
  double median_ms = 0;
  size_t workspace_bytes = 0;
  std::vector<NodeProfile> nodes;
  /// Every node of every layer, in the order in which they run.
  std::vector<Turn> schedule;
  std::vector<Buffer> arena;
  /// Of one pass.
  std::vector<Span> spans;

  /// The sum over its nodes, or over those of one class.
  double total(double NodeProfile::* amount, std::string_view op_class = "") const;
};

/// A fusion that was made or refused, once for all layers.
struct Fusion {
  std::string rule;
  /// Those that were joined, or the one that could not be.
  std::vector<std::string> nodes;
  std::string place;
  /// Why it was refused, in the first layer.
  std::string reason;
  size_t repeats = 0;
};

/// The fused graph without one rule.
struct Ablation {
  std::string rule;
  size_t extra_nodes = 0;
  size_t workspace_bytes = 0;
  /// What the rule adds to all others. Nothing if it has no match, or the graph does not fit.
  std::optional<Speedup> speedup;
  bool fits = true;
};

struct Comparison {
  Workload workload;
  GraphProfile fused;
  GraphProfile unfused;
  /// Nothing unless both fit in memory.
  std::optional<Speedup> speedup;
  /// Between the two graphs' outputs, and the largest finite output, for scale.
  double max_abs_diff = 0;
  double max_abs_value = 0;
  std::vector<Ablation> ablations;
};

struct Profile {
  std::string name;
  std::string cpu;
  std::string isa;
  size_t threads = 0;
  bool random_weights = false;
  Limits limits;
  std::vector<Fusion> refusals;
  /// One for each workload.
  std::vector<Comparison> sweep;

  /// The last comparison in which both graphs ran, or else the last in which the fused one did.
  const Comparison& headline() const;

  std::string text() const;
  std::string json() const;
  /// A whole page that needs no other file.
  std::string html() const;
  /// Chrome's trace format.
  std::string trace() const;
};

/// Times the target fused and unfused, in turns, on the same kernels and the same weights.
Profile profile(const Target& target, const LoadOptions& load = {},
                const ProfileOptions& options = {});

struct Explanation {
  std::string text;
  std::string json;
  /// For Graphviz.
  std::string dot;
};

/// The graph before and after fusion, each fusion made or refused, and the arena plan.
Explanation explain(const Target& target, const LoadOptions& load = {},
                    const Workload& workload = {});

struct CheckOptions {
  /// One sequence. If there are none, `tokens` of seeded random data.
  std::vector<Input> inputs;
  size_t tokens = 16;
  /// By default 1e-5 for a block, and 1e-4 for a whole model.
  std::optional<double> tolerance;
};

struct Check {
  struct Value {
    std::string name;
    /// The node that wrote it.
    std::string node;
    std::string op;
    std::string place;
    bool fused = false;
    /// ‖value − reference‖ / ‖reference‖.
    double error = 0;
  };

  std::string name;
  std::string isa;
  bool random_weights = false;
  double tolerance = 0;
  /// Those of the unfused graph in the order in which they are made, then those of the fused.
  std::vector<Value> values;

  /// The first value beyond the tolerance, or null.
  const Value* departure() const;
  std::string text() const;
  std::string json() const;
};

/// Compares every value, unfused and fused, with the same graph run in float64.
Check check(const Target& target, const LoadOptions& load = {}, const CheckOptions& options = {});

}  // namespace fuselet
