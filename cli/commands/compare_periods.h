/* ringside compare --base-since. */
#pragma once

#include "cli/common/command.h"

// clang-format off
#define BASE_PERIOD_FLAGS                                                                                            \
    {"base-since", TEXT(request.base.typed.since), "TIME", "The start of the period to compare it with"},            \
    {"base-until", TEXT(request.base.typed.until), "TIME", "The end of that one (default: it is of the same length)"}
// clang-format on

extern const struct command compare_periods_command;
