/* Where the built programs are, and temporary folders. */
#pragma once

#include <stdint.h>

/* These strings last as long as the process. */
const char *path_ringside(void); /* these two are those of the build folder $RINGSIDE_TEST_BUILD, if that is set */
const char *path_ringsided(void);
const char *path_built(const char *name);
const char *path_workload(const char *name);
const char *path_join(const char *folder, const char *name);

/* Puts the programs that ./dev unpacked, and the system's servers, on PATH. */
void path_use_unpacked_tools(void);

/* A file of a package, by its absolute path: the installed one, or else the one that ./dev unpacked. */
const char *path_of_tool_file(const char *path);

/* A new, empty folder, which can be a store or hold some. The caller frees the path. */
char *scratch_new(void);

/* Removes a folder and all that it holds, without following links. Accepts NULL. */
void scratch_remove(const char *folder);

/* The sum of the sizes of the files under a folder, which may be changing. */
uint64_t folder_bytes(const char *folder);
