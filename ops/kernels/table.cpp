#include "ops/kernels/simd.h"

#define FUSELET_QUOTE_TOKEN(token) #token
#define FUSELET_QUOTE(macro) FUSELET_QUOTE_TOKEN(macro)

namespace fuselet::ops::FUSELET_ISA {

static_assert(HWY_TARGET == FUSELET_HIGHWAY_TARGET, "the flags do not select this instruction set");

extern constinit const Kernels kKernels{
    .name = FUSELET_QUOTE(FUSELET_ISA),
    .tile_rows = kTileRows,
    .rows = kRowKernels,
    .softmax = kSoftmaxKernels,
    .elements = kElementKernels,
    .products = kProductKernels,
    .pairing = kPairingKernels,
    .integers = kIntegerKernels,
    .attention = kAttentionKernels,
};

}  // namespace fuselet::ops::FUSELET_ISA
