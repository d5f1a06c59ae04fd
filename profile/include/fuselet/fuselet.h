// All of fuselet but the operator library, which is <fuselet/ops.h>.
#pragma once

#include "fuselet/builder.h"
#include "fuselet/embed.h"
#include "fuselet/files.h"
#include "fuselet/generate.h"
#include "fuselet/model.h"
#include "fuselet/perplexity.h"
#include "fuselet/profile.h"
#include "fuselet/session.h"
#include "fuselet/tokenizer.h"
