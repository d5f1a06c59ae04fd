// All of fuselet but the operator library, which is <fuselet/ops.h>.
#pragma once

#include "fuselet/builder.h"
#include "fuselet/files.h"
#include "fuselet/model.h"
#include "fuselet/profile.h"
#include "fuselet/session.h"
