#include "models/boundary.h"
#include "profile/json.h"
#include "profile/lines.h"
#include "profile/pass.h"
#include "runtime/timing.h"

namespace fuselet {
namespace {

runtime::Estimate seconds_of(const runtime::Contestant& contestant, double budget) {
  return runtime::Estimate::of(runtime::take_turns({&contestant, 1}, budget)[0]);
}

Workload decoding(const BenchOptions& options) {
  return {options.decode, options.workload.batch, options.workload.depth, true};
}

}  // namespace

Benchmark bench(const Model& model, const BenchOptions& options) {
  return boundary([&] {
    const Workload& workload = options.workload;
    Benchmark result{.name = model.name(), .options = options};
    {
      profiler::Pass pass(model, workload);
      const auto seconds = seconds_of([&] { return pass.run(); }, options.seconds);
      result.isa = pass.session().isa();
      result.threads = pass.session().threads();
      result.median_ms = seconds.median * 1e3;
      result.low_ms = seconds.low * 1e3;
      result.high_ms = seconds.high * 1e3;
      result.tokens_per_s = double(workload.tokens * workload.batch) / seconds.median;
    }
    if (options.decode > 0) {
      profiler::Pass pass(model, decoding(options));
      const auto seconds = seconds_of([&] { return pass.run(); }, options.seconds);
      result.decode_tokens_per_s = double(options.decode * workload.batch) / seconds.median;
    }
    return result;
  });
}

std::string Benchmark::text() const {
  profiler::Lines lines;
  lines.add("{} on {}, {}", name, isa, counted(threads, "thread"));
  lines.add("{}: {:.4g} ms ({:.4g} to {:.4g}), {:.1f} tokens/s",
            profiler::describe(options.workload), median_ms, low_ms, high_ms, tokens_per_s);
  if (options.decode > 0) {
    lines.add("{}: {:.1f} tokens/s", profiler::describe(decoding(options)), decode_tokens_per_s);
  }
  return lines.text;
}

std::string Benchmark::json() const {
  Json json{{"name", name},
            {"isa", isa},
            {"threads", threads},
            {"tokens", options.workload.tokens},
            {"batch", options.workload.batch},
            {"depth", options.workload.depth},
            {"median_ms", median_ms},
            {"low_ms", low_ms},
            {"high_ms", high_ms},
            {"prefill_tokens_per_s", tokens_per_s}};
  if (options.decode > 0) json["decode_tokens_per_s"] = decode_tokens_per_s;
  return json_text(json);
}

}  // namespace fuselet
