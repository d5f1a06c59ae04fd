"""The machine's measured limits, and the least time that they allow."""

from dataclasses import astuple, dataclass

CACHED_BYTES = 16 * 2**20  # Smaller weights stay in the last-level cache between passes.


@dataclass(frozen=True)
class Limits:
    float32_gflops: float
    paired_gflops: float
    int8_gops: float
    memory_gb_per_s: float
    cache_gb_per_s: float

    def least_ms(self, linear_flops: float, weight_bytes: int, attention_flops: float = 0) -> float:
        gb_per_s = self.cache_gb_per_s if weight_bytes < CACHED_BYTES else self.memory_gb_per_s
        arithmetic = linear_flops / self.paired_gflops + attention_flops / self.float32_gflops
        return max(arithmetic, weight_bytes / gb_per_s) / 1e6

    def best_with(self, other: "Limits") -> "Limits":
        return Limits(*map(max, astuple(self), astuple(other)))
