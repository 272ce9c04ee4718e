/* Fetches files from the servers in $DEBUGINFOD_URLS. Used by queries and imports, never by the daemon. */
#pragma once

#include "elf/elf_file.h"

/* The debug file with a build id, or with `wants_code` the binary. NULL if there is none, no server is named, or
 * libdebuginfod is not installed. */
struct elf_file *debuginfod_fetch(const char *build_id, bool wants_code);
