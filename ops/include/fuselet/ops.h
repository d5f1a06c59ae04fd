// The operator library. It needs no graph: link fuselet::ops.
#pragma once

#include "fuselet/error.h"
#include "fuselet/ops/attention.h"
#include "fuselet/ops/context.h"
#include "fuselet/ops/layout.h"
#include "fuselet/ops/linear.h"
#include "fuselet/ops/rope.h"
#include "fuselet/ops/rowwise.h"
