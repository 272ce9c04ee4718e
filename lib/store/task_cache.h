/* Task entries that many dictionaries share. A thread on a large host is in the dictionary of nearly every CPU and
 * segment, and parsing it each time would take longer than reading its records. Thread-safe. */
#pragma once

#include "format/dictionary.h"

struct task_cache;

struct task_cache *task_cache_new(void);

/* Call it after the last dictionary that uses the cache has been cleared. */
void task_cache_free(struct task_cache *cache);

/* As dictionary_load and dictionary_clear, for a dictionary whose tasks are all borrowed from the cache, or missing. */
int task_cache_load(struct task_cache *cache, struct dictionary *dictionary, struct span payload);
void task_cache_clear_dictionary(struct dictionary *dictionary);

/* A slot for the caller's data, initially NULL, shared by all references to the same cached entry. */
const void *_Atomic *task_cache_tag(const struct task_info *task);
