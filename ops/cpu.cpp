#include "ops/cpu.h"

#include <fmt/format.h>
#include <tbb/info.h>

#include <cstdlib>
#include <fstream>

#include "fuselet/ops/context.h"
#include "ops/kernels/table.h"
#include "ops/quotas.h"
#include "ops/support.h"

#ifdef __x86_64__
#include <cpuid.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

namespace fuselet::ops {

// One for each entry of ops/CMakeLists.txt.
// clang-format off
namespace portable { extern const Kernels kKernels; }
namespace avx2 { extern const Kernels kKernels; }
namespace avx2vnni { extern const Kernels kKernels; }
namespace avx512 { extern const Kernels kKernels; }
namespace neondot { extern const Kernels kKernels; }
namespace neon { extern const Kernels kKernels; }
// clang-format on

namespace {

#ifdef __x86_64__
/// Not every compiler knows this feature by name.
bool has_avx_vnni() {
  static const bool has = [] {  // since a virtual machine traps the instruction
    unsigned features = 0;
    unsigned unused = 0;
    return __get_cpuid_count(7, 1, &features, &unused, &unused, &unused) != 0 &&
           (features & 1U << 4) != 0;
  }();
  return has;
}
#endif

std::vector<const Kernels*> runnable_kernels() {
  std::vector<const Kernels*> worst_first{&portable::kKernels};
#ifdef __x86_64__
#define HAS(feature) (__builtin_cpu_supports(feature) != 0)
  if (HAS("avx2") && HAS("fma") && HAS("bmi") && HAS("bmi2")) {
    worst_first.push_back(&avx2::kKernels);
    if (has_avx_vnni()) worst_first.push_back(&avx2vnni::kKernels);
    if (HAS("avx512f") && HAS("avx512bw") && HAS("avx512dq") && HAS("avx512vl") &&
        HAS("avx512vnni")) {
      worst_first.push_back(&avx512::kKernels);
    }
  }
#undef HAS
#elif defined(__aarch64__)
  worst_first.push_back(&neon::kKernels);
#ifdef __linux__
  if ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0) worst_first.push_back(&neondot::kKernels);
#endif
#endif
  return {worst_first.rbegin(), worst_first.rend()};
}

std::string cpu_name() {
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line);) {
    const size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "unknown";
}

size_t l2_bytes() {
  size_t kibibytes = 0;
  std::ifstream("/sys/devices/system/cpu/cpu0/cache/index2/size") >> kibibytes;
  return (kibibytes != 0 ? kibibytes : 512) << 10;
}

/// AMD's cores add on other units than they multiply on. Intel's do not, with 512-bit vectors.
bool gains_by_pairing() {
#ifdef __x86_64__
  return __builtin_cpu_is("amd") != 0 && runnable_kernels()[0] == &avx512::kKernels;
#else
  return false;
#endif
}

bool wants_plain_sums() {
  const char* setting = std::getenv("FUSELET_PLAIN_SUMS");
  return setting != nullptr && *setting != '\0' && std::string_view(setting) != "0";
}

Cpu detect() {
  Cpu cpu{.name = cpu_name(),
          .l2_bytes = l2_bytes(),
          .pairs_products = gains_by_pairing() && !wants_plain_sums(),
          .threads = size_t(tbb::info::default_concurrency()),
          .threads_reason = "the CPUs that this process may run on"};
  for (const Kernels* kernels : runnable_kernels()) cpu.isas.emplace_back(kernels->name);
  if (const auto quota = cgroup_cpu_quota(); quota && *quota < cpu.threads) {
    cpu.threads = *quota;
    cpu.threads_reason = "the CPU quota of this process's control group";
  }
  return cpu;
}

}  // namespace

const Cpu& this_cpu() {
  static const Cpu cpu = detect();
  return cpu;
}

const Kernels& kernels_for(std::string_view isa) {
  for (const Kernels* kernels : runnable_kernels()) {
    if (isa.empty() || isa == kernels->name) return *kernels;
  }
  fail("the instruction set '{}' is not one that this CPU runs: {}", isa,
       fmt::join(this_cpu().isas, ", "));
}

}  // namespace fuselet::ops
