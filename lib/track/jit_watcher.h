/* Archives the symbols and code of each process's JIT. A separate thread follows the process's perf map and jitdump,
 * and archives the entries that cover sampled addresses, and the places of its runtimes. */
#pragma once

#include "runtime/runtime.h"
#include "writer/retention.h"
#include "x86/memory_access.h"

struct jit_watcher;

/* One address space's JIT. */
struct jit;

/* The store and the retention must outlive it, and it must outlive every jit. */
struct jit_watcher *jit_watcher_new(const struct store *store, struct retention *retention);

/* Archives what is left. */
void jit_watcher_free(struct jit_watcher *watcher);

/* Asks for everything to be read and archived now. */
void jit_watcher_flush(struct jit_watcher *watcher);

/* Whether that has been done. */
bool jit_watcher_is_flushed(struct jit_watcher *watcher);

/* Appends the struct runtime_activity that have been found. Returns whether they cover the time up to `wanted_ns`, and
 * else asks for that. */
bool jit_watcher_take_activities(struct jit_watcher *watcher, int64_t wanted_ns, GArray *activities);

/* Starts watching the process of a task. */
struct jit *jit_watcher_add_process(struct jit_watcher *watcher, const struct task_info *task);

/* Stops watching, after one more poll. Accepts NULL. */
void jit_watcher_release(struct jit *jit);

/* Takes note of an executable mapping: a process announces its jitdump by mapping it. */
void jit_watcher_note_mapping(struct jit *jit, const char *path, uint64_t inode);

/* Whether the process has mapped a file that may hold a runtime, which has not been added. */
bool jit_watcher_lacks_runtime(const struct jit *jit, enum runtime_kind kind);

/* Takes over a runtime, and archives its places from now on. */
void jit_watcher_add_runtime(struct jit *jit, enum runtime_kind kind, struct runtime *runtime);

/* NULL if none has been added. */
struct runtime *jit_watcher_runtime(const struct jit *jit, enum runtime_kind kind);

/* The frame for a sampled address in the mapping from `low` to `high`. Without `may_read`, its code is not copied. */
struct frame jit_watcher_frame(struct jit *jit, uint64_t low, uint64_t high, uint64_t address, bool is_leaf,
                               bool may_read);

/* As access_plan_apply for the sampled code. Does nothing until that code has been read. */
void jit_watcher_find_accesses(struct jit *jit, const struct thread_state *state, const struct access_sources *sources,
                               struct access_list *list);
