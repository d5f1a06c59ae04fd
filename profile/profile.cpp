#include "fuselet/profile.h"

#include <algorithm>
#include <cmath>
#include <list>

#include "models/boundary.h"
#include "models/loader.h"
#include "ops/quotas.h"
#include "profile/outline.h"
#include "profile/survey.h"
#include "runtime/executor.h"
#include "runtime/messages.h"
#include "runtime/timing.h"

namespace fuselet {
namespace {

using profiler::Pass;
using runtime::Estimate;

/// One graph of a comparison. Its nodes are timed in rounds of their own, so that the timers do
/// not disturb the total.
class Side final : public runtime::Observer {
 public:
  Side(const Model& model, const Workload& workload, GraphProfile& profile,
       const std::atomic<bool>* cancel)
      : pass(model, workload, cancel), profile(profile), seconds_(profile.schedule.size()) {}

  double run_by_node() {
    for (auto& samples : seconds_) samples.push_back(0);
    return pass.run(this);
  }
  void before(size_t /*node*/) override { clock_ = {}; }
  void after(size_t node, const runtime::Frame& /*frame*/) override {
    seconds_[node].back() += clock_.seconds();
  }

  void store_node_times() {
    for (NodeProfile& node : profile.nodes) {
      for (const size_t turn : node.turns) {
        profile.schedule[turn].median_ms = Estimate::of(seconds_[turn]).median * 1e3;
        node.median_ms += profile.schedule[turn].median_ms;
      }
    }
  }

  Pass pass;
  GraphProfile& profile;

 private:
  std::vector<std::vector<double>> seconds_;
  runtime::Stopwatch clock_;
};

void compare_outputs(const Arrays& fused, const Arrays& unfused, Comparison& result) {
  for (const auto& [name, array] : fused) {
    const std::vector<float>& other = unfused.at(name).values;
    for (size_t i = 0; i < other.size(); ++i) {
      const double value = other[i];
      if (std::isfinite(value))
        result.max_abs_value = std::max(result.max_abs_value, std::abs(value));
      const double difference = array.values[i] == value ? 0 : std::abs(array.values[i] - value);
      if (std::isnan(difference) || difference > result.max_abs_diff)
        result.max_abs_diff = difference;
    }
  }
}

/// An interval from a few rounds is too wide to tell much, so slow workloads get more time.
double default_budget(const std::vector<runtime::Contestant>& contestants) {
  double round = 0;
  // The first round is slow for touching its memory, so a second is timed if that is cheap.
  for (int i = 0; i < 2 && round < 3; ++i) {
    round = 0;
    for (const runtime::Contestant& contestant : contestants) round += contestant();
  }
  return std::clamp(18 * round, 3.0, 30.0);
}

/// A whole model's graph is named after its family, which says less than its path.
std::string title_of(const Target& target, const Model& model) {
  if (model.origin().family.empty()) return model.name();
  const auto path = std::filesystem::absolute(std::get<std::filesystem::path>(target.source));
  return (path / "").lexically_normal().parent_path().filename().string();
}

class Profiler {
 public:
  Profiler(const Target& target, const LoadOptions& load, const ProfileOptions& options)
      : options_(options),
        cancel_(load.cancel),
        loader_(target, load),
        fused_(loader_.compile()),
        unfused_(loader_.compile_unfused()),
        title_(title_of(target, fused_)),
        memory_(options.memory.value_or(ops::available_memory().value_or(SIZE_MAX) / 4 * 3)) {
    for (const std::string& rule : fusion::rule_names()) {
      std::vector<std::string> disabled = loader_.disabled_rules();
      if (!options.ablate || std::ranges::count(disabled, rule) > 0) continue;
      disabled.push_back(rule);
      variants_.emplace_back(rule, loader_.compile(disabled));
    }
  }

  Profile run() {
    const ops::Context context(fused_.compiled().defaults);
    Profile result{title_, ops::this_cpu().name, std::string(context.isa()), context.threads(),
                   fused_.has_random_weights()};
    // All is planned first, so that a bad workload costs no time.
    for (const Workload& workload : options_.workloads) {
      const size_t limit = fused_.origin().context_length;
      require(limit == 0 || workload.depth + workload.tokens <= limit,
              "{} would pass the model's context of {}", profiler::describe(workload), limit);
      profiler::Outline outline(fused_, unfused_, workload);
      outline.fused.fits = fit({fused_}, workload);
      outline.unfused.fits = fit({fused_, unfused_}, workload);
      result.refusals = outline.refusals;
      result.sweep.push_back({workload, outline.fused, outline.unfused});
    }
    const Comparison& best = result.headline();
    require(best.fused.fits, "not enough memory: a pass over {} needs {}, and {} are available",
            profiler::describe(best.workload), bytes_text(double(best.fused.workspace_bytes)),
            bytes_text(double(memory_)));
    result.limits = options_.limits ? *options_.limits : measure_limits(result.threads, result.isa);
    for (Comparison& comparison : result.sweep) {
      announce(profiler::describe(comparison.workload));
      if (comparison.fused.fits) measure(comparison, result.limits);
      for (const auto& [rule, model] : variants_) {
        announce(fmt::format("{}, without {}", profiler::describe(comparison.workload), rule));
        comparison.ablations.push_back(ablate(rule, model, comparison.workload));
      }
    }
    return result;
  }

 private:
  void announce(const std::string& next) {
    const size_t parts = options_.workloads.size() * (1 + variants_.size());
    if (options_.progress) options_.progress(double(parts_begun_++) / double(parts), next);
  }

  /// Graphs that take turns need their workspaces at the same time.
  bool fit(std::initializer_list<Model> models, const Workload& workload) const {
    Workload with_depth = workload;
    if (workload.depth > 0) with_depth = {workload.depth + workload.tokens - 1, workload.batch, 1};
    size_t bytes = 0;
    for (const Model& model : models) bytes += profiler::workspace_bytes(model, with_depth);
    return bytes <= memory_;
  }

  void measure(Comparison& result, const Limits& limits) {
    std::list<Side> sides;
    sides.emplace_back(fused_, result.workload, result.fused, cancel_);
    if (result.unfused.fits) sides.emplace_back(unfused_, result.workload, result.unfused, cancel_);
    std::vector<runtime::Contestant> whole;
    std::vector<runtime::Contestant> by_node;
    for (Side& side : sides) {
      whole.emplace_back([&] { return side.pass.run(); });
      by_node.emplace_back([&] { return side.run_by_node(); });
    }
    budget_ = options_.seconds ? *options_.seconds : default_budget(whole);
    const auto seconds = runtime::take_turns(whole, budget_ * 0.75);
    runtime::take_turns(by_node, budget_ * 0.25);
    for (size_t i = 0; Side & side : sides) {
      side.profile.median_ms = Estimate::of(seconds[i++]).median * 1e3;
      side.store_node_times();
      profiler::survey(side.pass, limits, side.profile);
    }
    if (!result.unfused.fits) return;
    result.speedup = Speedup::of(seconds[1], seconds[0]);
    compare_outputs(sides.front().pass.outputs(), sides.back().pass.outputs(), result);
  }

  Ablation ablate(const std::string& rule, const Model& model, const Workload& workload) const {
    const auto nodes = [](const Model& of) { return of.compiled().graph().nodes.size(); };
    Ablation result{.rule = rule,
                    .extra_nodes = nodes(model) - std::min(nodes(model), nodes(fused_)),
                    .workspace_bytes = profiler::workspace_bytes(model, workload),
                    .fits = fit({fused_, model}, workload)};
    const bool matched = std::ranges::any_of(fused_.compiled().decisions, [&](const auto& made) {
      return made.rule == rule && made.refusal.empty();
    });
    if (!matched || !result.fits) return result;
    Pass with(fused_, workload, cancel_);
    Pass without(model, workload, cancel_);
    const std::array<runtime::Contestant, 2> both{[&] { return with.run(); },
                                                  [&] { return without.run(); }};
    const auto seconds = runtime::take_turns(both, budget_ / 2);
    result.speedup = Speedup::of(seconds[1], seconds[0]);
    return result;
  }

  const ProfileOptions& options_;
  const std::atomic<bool>* cancel_;
  models::Loader loader_;
  Model fused_;
  Model unfused_;
  /// For each rule, the model without it.
  std::vector<std::pair<std::string, Model>> variants_;
  std::string title_;
  size_t memory_;
  /// Seconds, for the workload in hand.
  double budget_ = 0;
  size_t parts_begun_ = 0;
};

}  // namespace

double GraphProfile::total(double NodeProfile::* amount, std::string_view op_class) const {
  double sum = 0;
  for (const NodeProfile& node : nodes) {
    if (op_class.empty() || node.op_class == op_class) sum += node.*amount;
  }
  return sum;
}

const Comparison& Profile::headline() const {
  require(!sweep.empty(), "a profile needs at least one workload");
  return *std::ranges::max_element(sweep, {}, [](const Comparison& comparison) {
    return std::tuple(comparison.unfused.fits, comparison.fused.fits, &comparison);
  });
}

Profile profile(const Target& target, const LoadOptions& load, const ProfileOptions& options) {
  return boundary([&] { return Profiler(target, load, options).run(); });
}

}  // namespace fuselet
