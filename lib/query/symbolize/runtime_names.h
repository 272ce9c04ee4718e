/* Which code is a language runtime's own, by its name. */
#pragma once

#include "symbols/jit_table.h"

#define JAVA_MODULE "[java]"

/* By a binary's base name. */
bool is_python_interpreter(const char *name);
bool is_runtime_library(const char *name);

/* Whether a place is in the runtime's class library, a harness or an installed package. */
bool place_is_library(const struct jit_place *place);
