#pragma once

#include "fuselet/ops/quantized.h"
#include "ops/kernels/table.h"

namespace fuselet::ops {

size_t quantized_panel_bytes(Format format, size_t inputs);

/// Writes up to kPanel rows as one panel of the same format.
void repack_panel(const QuantizedMatrix& rows, std::byte* panel);

/// Rounds `columns`, which is [inputs rounded up to kBlock][kPanel], to one panel. There is one
/// `importance` for each of its rows.
void quantize_panel(const Kernels& kernels, const float* columns, std::span<const float> importance,
                    Format format, std::byte* panel);

}  // namespace fuselet::ops
