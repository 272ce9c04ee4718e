/* Notes when a file grows, on a thread that sleeps in between. */
#pragma once

#include <glib.h>

struct growth_watcher;

/* The file need not exist yet, but its folder must. `path` must outlive the watcher. NULL if inotify cannot be used. */
struct growth_watcher *growth_watcher_start(const char *path);

/* Frees the watcher. Returns each struct file_growth since the file was last emptied; NULL for a NULL watcher. */
GArray *growth_watcher_stop(struct growth_watcher *watcher);
