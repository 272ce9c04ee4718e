/* What --jit does: it has Java and node write perf maps, and then removes those and node's logs. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct jit_files;

/* Adds the options to `environment`, and starts to note the maps that appear. `arguments` is the command. */
struct jit_files *jit_files_new(GStrv *environment, GStrv arguments);

/* Removes the files of the run's processes that have ended. The daemon must have read them. */
void jit_files_remove(struct jit_files *files, const char *store, uint32_t run);

void jit_files_free(struct jit_files *files);
