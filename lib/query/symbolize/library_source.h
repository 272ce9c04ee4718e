/* Which source files are a library's or a toolchain's, and not the user's own. */
#pragma once

#include "query/symbolize/module_symbols.h"

/* `path` is from the debug info of `module`. */
bool is_library_source(struct module_symbols *module, const char *path);
