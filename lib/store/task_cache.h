/* Task entries that many dictionaries share. A thread on a large host is in the dictionary of nearly every core and
 * segment, and parsing it each time would take longer than reading its records. Safe from any thread. */
#pragma once

#include "format/dictionary.h"

struct task_cache;

struct task_cache *task_cache_new(void);

/* Call it after the last dictionary that uses the pool has been cleared. */
void task_cache_free(struct task_cache *pool);

/* As dictionary_load and dictionary_clear, for a dictionary whose tasks are all on loan from a pool, or missing. */
int task_cache_load(struct task_cache *pool, struct dictionary *dictionary, struct span payload);
void task_cache_clear_dictionary(struct dictionary *dictionary);

/* A pointer for the reader's own use, at first NULL, which all loans of the same entry share. */
const void *_Atomic *task_cache_tag(const struct task_info *lent);
