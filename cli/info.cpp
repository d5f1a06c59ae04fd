#include <fmt/format.h>

#include "cli/command.h"
#include "fuselet/ops/context.h"
#include "fuselet/profile.h"
#include "profile/json.h"
#include "runtime/messages.h"

namespace fuselet::cli {
namespace {

struct InfoOptions {
  ops::ContextOptions context;
  bool limits = false;
  bool json = false;
};

void info(const InfoOptions& options) {
  const ops::Cpu& cpu = ops::this_cpu();
  const ops::Context context(options.context);
  const std::string isa_reason = options.context.isa.empty() ? "the best that it runs" : "--isa";
  const std::string threads_reason =
      options.context.threads == 0 ? cpu.threads_reason : "--threads";
  Json json{{"cpu", cpu.name},
            {"l2_bytes", cpu.l2_bytes},
            {"isas", cpu.isas},
            {"isa", context.isa()},
            {"isa_reason", isa_reason},
            {"pairs_products", cpu.pairs_products},
            {"threads", context.threads()},
            {"threads_reason", threads_reason}};
  std::string text = fmt::format(
      "cpu      {}, with {} of L2 cache; it runs {}\nisa      {} ({})\nthreads  {} ({})\n",
      cpu.name, bytes_text(double(cpu.l2_bytes)), fmt::join(cpu.isas, ", "), context.isa(),
      isa_reason, context.threads(), threads_reason);
  if (cpu.pairs_products)
    text += "sums     paired, on avx512 (FUSELET_PLAIN_SUMS=1 for plain ones)\n";
  if (options.limits) {
    const Limits limits = measure_limits(options.context.threads, options.context.isa);
    json["limits"] = limits_json(limits);
    text += fmt::format(
        "limits   {:.0f} GFLOP/s in float32, {:.0f} Gop/s in int8; "
        "{:.0f} GB/s from memory, {:.0f} from cache\n",
        limits.float32_gflops, limits.int8_gops, limits.memory_gb_per_s, limits.cache_gb_per_s);
  }
  print(options.json ? json_text(json) : text);
}

}  // namespace

Command info_command() {
  const auto options = std::make_shared<InfoOptions>();
  return {"info",
          "Show the CPU, and the instruction set and thread count that were chosen",
          {"--limits"},
          {{"--limits", "", &options->limits, "Also measure peak arithmetic and bandwidth"},
           {"--threads", "N", &options->context.threads, "Instead of the default"},
           {"--isa", "NAME", &options->context.isa, "Instead of the best"},
           {"--json", "", &options->json, "Print one JSON object"}},
          [options] { info(*options); }};
}

}  // namespace fuselet::cli
