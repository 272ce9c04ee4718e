#include "track/jit_watcher.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/order.h"
#include "base/u128_map.h"
#include "base/units.h"
#include "elf/elf_file.h"
#include "format/dictionary_entry.h"
#include "symbols/jit_file.h"
#include "track/jit_code_cache.h"
#include "track/procfs.h"
#include "track/runtime_watch.h"
#include "writer/object_writer.h"

/* A perf map has no timestamps, so the poll interval is the precision with which reuse of an address is dated. */
#define BUSY_POLL_NS (25 * NS_PER_MS)
#define CODE_POLL_NS (125 * NS_PER_MS) /* of a process that has had time to start a map, and has none */
#define IDLE_POLL_NS (500 * NS_PER_MS)
#define BUSY_FOR_NS (2 * NS_PER_S)

#define FILE_MEMORY_MAX (48 * MIB)
#define MEMORY_MAX (192 * MIB)
#define DUMPED_CODE_MAX (16 * MIB)
enum {
    ADDRESSES_MAX = 1 << 18,
    PLANS_MAX = 1 << 14,
    ACTIVITIES_MAX = 1 << 14
};

struct jit {
    struct jit_watcher *watcher;
    struct module module;
    uint32_t pid, parent_pid;
    int64_t start_ns, added_ns;
    bool in_run;
    _Atomic bool has_executable_stacks; /* if set, code may be on a stack, so none is read */
    struct jit_code_cache *pages;

    _Atomic bool was_sampled, is_examined;
    struct runtime_watch runtimes[RUNTIME_KIND_COUNT];

    GMutex sampling_mutex; /* guards the next three */
    struct u128_map seen, plan_numbers;
    GPtrArray *plans;

    /* Under the watcher's mutex. */
    GArray *new_addresses;
    char *dump_path;
    uint64_t dump_inode;
    bool released;

    /* JIT thread only. */
    bool attached, dirty, has_places;
    int root_fd, memory_fd;
    uid_t uid, reader; /* the owner of the process's files; the user who may read its memory */
    char *map_path;
    struct jit_file map, dump;
    GArray *addresses;
    int64_t sampled_ns, save_due_ns, runtime_interval_ns;
    size_t memory;
};

struct jit_watcher {
    const struct store *store;
    struct retention *retention;
    GThread *thread;
    size_t memory; /* of all jits; JIT thread only */
    GMutex mutex;
    GCond wake;
    GPtrArray *jits;
    uint64_t flushes_asked, flushes_done;
    bool has_new_jit, stopping;
    GArray *activities; /* that have not been taken */
    int64_t polled_ns;  /* when the last pass began; INT64_MAX if no runtime had activities */
};

static void jit_free(void *pointer) {
    struct jit *jit = pointer;
    jit->watcher->memory -= jit->memory;
    entry_clear(ENTRY_MODULE, &jit->module.entry);
    jit_code_cache_free(jit->pages);
    for (enum runtime_kind kind = 0; kind < RUNTIME_KIND_COUNT; kind++)
        runtime_free(jit->runtimes[kind].runtime);
    u128_map_clear(&jit->seen);
    u128_map_clear(&jit->plan_numbers);
    g_ptr_array_unref(jit->plans);
    g_array_unref(jit->new_addresses);
    g_array_unref(jit->addresses);
    fd_close(&jit->root_fd);
    fd_close(&jit->memory_fd);
    jit_file_clear(&jit->map);
    jit_file_clear(&jit->dump);
    g_mutex_clear(&jit->sampling_mutex);
    g_free(jit->dump_path);
    g_free(jit->map_path);
    g_free(jit);
}

/* The perf map is in the process's own /tmp, under its pid in its own namespace. If the process has exited, the
 * parent's root folder is tried. */
static void attach(struct jit *jit) {
    struct process_view view = {.own_pid = jit->pid, .uid = (uid_t)-1};
    bool is_alive = procfs_read_view(jit->pid, jit->start_ns, &view) == 0;
    jit->root_fd = procfs_open_root(is_alive ? jit->pid : jit->parent_pid);
    jit->root_fd = jit->root_fd < 0 ? procfs_open_root(0) : jit->root_fd;
    jit->uid = view.uid;
    jit->map_path = g_strdup_printf("/tmp/perf-%u.map", view.own_pid);
    g_autofree char *memory = g_strdup_printf("/proc/%u/mem", jit->pid);
    jit->memory_fd = is_alive ? open(memory, O_RDONLY | O_CLOEXEC) : -1;
    jit->reader = is_alive ? procfs_read_owner(jit->pid) : 0;
    jit->attached = true;
}

/* Anybody can put a file in /tmp, or a link there to a file that only the daemon can read. */
static bool is_trusted_file(const struct jit *jit, const struct stat *status) {
    bool is_public = status->st_mode & S_IROTH;
    return status->st_uid == jit->uid || (is_public && (status->st_uid == 0 || jit->uid == (uid_t)-1)) ||
           (jit->uid == (uid_t)-1 && status->st_uid == geteuid() && jit->in_run);
}

static void follow_file(struct jit *jit, struct jit_file *file, const char *path, uint64_t inode) {
    auto_fd int fd = path ? open_regular_file_in(jit->root_fd, path) : -1;
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0 && (file->fd < 0 || status.st_ino != file->status.st_ino) &&
        (inode ? status.st_ino == inode : is_trusted_file(jit, &status)))
        jit_file_replace(file, g_steal_fd(&fd), jit->start_ns);
    size_t left = MEMORY_MAX - MIN(jit->watcher->memory, MEMORY_MAX);
    jit->dirty |= jit_file_read(file, MIN(left, FILE_MEMORY_MAX - file->memory));
}

static int compare_addresses(const void *left, const void *right) {
    return ORDER_OF(*(const uint64_t *)left, *(const uint64_t *)right);
}

static int locate_in_symbol(const void *symbol, const void *address) {
    const struct jit_symbol *wanted = symbol;
    return *(const uint64_t *)address < wanted->address
               ? 1
               : -(*(const uint64_t *)address - wanted->address >= wanted->size);
}

static void encode_sampled(const struct jit *jit, const struct jit_file *file, struct bytes *names, struct bytes *out) {
    for (unsigned i = 0; file->entries && jit->addresses->len && i < file->entries->len; i++) {
        const struct jit_entry *entry = &g_array_index(file->entries, struct jit_entry, i);
        const struct jit_symbol *symbol = &entry->symbol;
        if (!bsearch(symbol, jit->addresses->data, jit->addresses->len, sizeof(uint64_t), locate_in_symbol))
            continue;
        jit_encode_symbol(symbol, names);
        if (!entry->code_offset || out->size + symbol->size > DUMPED_CODE_MAX)
            continue;
        g_autofree uint8_t *code = g_malloc(symbol->size);
        if (fd_read_at(file->fd, code, symbol->size, entry->code_offset) == 0)
            jit_encode_code(
                &(struct jit_code){symbol->address, symbol->earliest_ns, .bytes = span_of(code, symbol->size)}, out);
    }
}

static bool has_activities(const struct jit *jit) {
    const struct runtime *jvm = jit->runtimes[RUNTIME_HOTSPOT].runtime;
    return jvm && runtime_has_activities(jvm);
}

static bool has_places(const struct jit *jit) {
    const struct runtime *jvm = jit->runtimes[RUNTIME_HOTSPOT].runtime;
    return jvm && runtime_is_attached(jvm);
}

/* Code is stored only of a process that is being benchmarked, or that publishes its code's names. A JVM's is stored
 * with its places. */
static bool archives_code(const struct jit *jit) {
    return (jit->in_run && !has_places(jit)) || jit->map.entries || jit->dump.entries;
}

static void save(struct jit *jit) {
    g_autoptr(json_object) facts = json_object_new_object();
    doc_set_bool(facts, "has_names", jit->map.entries || jit->dump.entries);
    doc_set_int(facts, "machine", REGISTERS_MACHINE);
    doc_set_bool(facts, "has_places", jit->has_places);
    doc_set_int(facts, "unread_since_ns", jit->map.unread_since_ns ?: jit->dump.unread_since_ns);
    auto_bytes struct bytes names = {0}, code = {0};
    doc_encode(facts, &names);
    doc_encode(facts, &code);
    g_array_sort(jit->addresses, compare_addresses);
    encode_sampled(jit, &jit->dump, &names, &code);
    encode_sampled(jit, &jit->map, &names, &code);
    if (!jit->dump.entries && archives_code(jit))
        jit_code_cache_encode(jit->pages, &names, &code);
    retention_refer(jit->watcher->retention, jit->module.object);
    object_write(jit->watcher->store, jit->watcher->retention, jit->module.object, OBJECT_JIT, NULL, &names);
    object_write(jit->watcher->store, jit->watcher->retention, jit->module.object, OBJECT_CODE,
                 (const uid_t[]){jit->reader, jit->reader}, &code);
    jit->dirty = false;
    jit->save_due_ns = jit_save_due_ns(jit->added_ns, names.size + code.size);
}

static void poll_runtimes(struct jit *jit, bool flush) {
    struct jit_watcher *watcher = jit->watcher;
    g_autoptr(GArray) activities = g_array_new(FALSE, FALSE, sizeof(struct runtime_activity));
    jit->runtime_interval_ns = INT64_MAX;
    for (enum runtime_kind kind = 0; kind < RUNTIME_KIND_COUNT; kind++) {
        int64_t interval_ns = runtime_watch_poll(
            &jit->runtimes[kind], (struct runtime_archive){watcher->store, watcher->retention, jit->reader}, flush,
            activities);
        jit->runtime_interval_ns = MIN(jit->runtime_interval_ns, interval_ns);
    }
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&watcher->mutex);
    g_array_append_vals(watcher->activities, activities->data,
                        watcher->activities->len < ACTIVITIES_MAX ? activities->len : 0);
}

/* Returns whether the jit has been released. */
static bool poll_jit(struct jit *jit, bool flush) {
    struct jit_watcher *watcher = jit->watcher;
    int64_t now_ns = clock_now_ns();
    g_mutex_lock(&watcher->mutex);
    bool released = jit->released;
    g_autofree char *dump_path = g_strdup(jit->dump_path);
    uint64_t dump_inode = jit->dump_inode;
    bool was_sampled = atomic_exchange(&jit->was_sampled, false);
    jit->sampled_ns = was_sampled ? now_ns : jit->sampled_ns;
    /* The object is evicted with the last samples that use it, and must be rewritten for new samples. */
    jit->dirty |=
        jit->new_addresses->len || (was_sampled && jit->addresses->len &&
                                    !retention_has_object(watcher->retention, jit->module.object, OBJECT_JIT));
    g_array_append_vals(jit->addresses, jit->new_addresses->data, jit->new_addresses->len);
    g_array_set_size(jit->new_addresses, 0);
    g_mutex_unlock(&watcher->mutex);

    if (!jit->attached)
        attach(jit);
    poll_runtimes(jit, flush || released);
    jit->dirty |= jit->addresses->len && jit->has_places != has_places(jit);
    jit->has_places = has_places(jit);
    follow_file(jit, &jit->map, jit->map_path, 0);
    follow_file(jit, &jit->dump, dump_path, dump_inode);
    if (jit->memory_fd >= 0 && now_ns - jit->sampled_ns < BUSY_FOR_NS && (archives_code(jit) || jit->is_examined))
        jit->dirty |= jit_code_cache_read(jit->pages, jit->memory_fd, MEMORY_MAX - MIN(watcher->memory, MEMORY_MAX)) &&
                      archives_code(jit);
    watcher->memory -= jit->memory;
    watcher->memory += jit->memory = jit->map.memory + jit->dump.memory + jit_code_cache_memory(jit->pages);
    if (jit->dirty && (flush || released || now_ns >= jit->save_due_ns))
        save(jit);
    return released;
}

static int64_t poll_interval_ns(const struct jit *jit) {
    int64_t now_ns = clock_now_ns();
    if (jit->runtime_interval_ns < INT64_MAX && (!jit->addresses->len || (has_places(jit) && jit->map.fd < 0)))
        return MIN(jit->runtime_interval_ns,
                   has_activities(jit) || now_ns - jit->added_ns < BUSY_FOR_NS ? IDLE_POLL_NS : INT64_MAX);
    if (now_ns - jit->sampled_ns >= BUSY_FOR_NS || !(jit->in_run || jit->map.fd >= 0))
        return IDLE_POLL_NS;
    return jit->map.fd >= 0 || now_ns - jit->added_ns < BUSY_FOR_NS ? BUSY_POLL_NS : CODE_POLL_NS;
}

static void *watch(void *pointer) {
    struct jit_watcher *watcher = pointer;
    g_mutex_lock(&watcher->mutex);
    for (bool stopped = false; !stopped;) {
        uint64_t asked = watcher->flushes_asked;
        int64_t pause_ns = 3600 * NS_PER_S, began_ns = clock_now_ns();
        bool has_any_activities = false;
        stopped = watcher->stopping;
        watcher->has_new_jit = false;
        for (unsigned i = watcher->jits->len; i-- > 0;) {
            struct jit *jit = watcher->jits->pdata[i];
            g_mutex_unlock(&watcher->mutex);
            bool released = poll_jit(jit, stopped || asked != watcher->flushes_done);
            int64_t interval_ns = released ? pause_ns : poll_interval_ns(jit);
            pause_ns = MIN(pause_ns, interval_ns);
            has_any_activities |= !released && has_activities(jit);
            g_mutex_lock(&watcher->mutex);
            if (released)
                g_ptr_array_remove_index(watcher->jits, i);
        }
        watcher->flushes_done = asked;
        watcher->polled_ns = has_any_activities || watcher->has_new_jit ? began_ns : INT64_MAX;
        if (watcher->stopping || watcher->has_new_jit || watcher->flushes_asked != asked)
            continue;
        g_cond_wait_until(&watcher->wake, &watcher->mutex, g_get_monotonic_time() + pause_ns / NS_PER_US);
    }
    g_mutex_unlock(&watcher->mutex);
    return NULL;
}

struct jit_watcher *jit_watcher_new(const struct store *store, struct retention *retention) {
    struct jit_watcher *watcher = g_new(struct jit_watcher, 1);
    *watcher = (struct jit_watcher){.store = store,
                                    .retention = retention,
                                    .jits = g_ptr_array_new_with_free_func(jit_free),
                                    .activities = g_array_new(FALSE, FALSE, sizeof(struct runtime_activity)),
                                    .polled_ns = INT64_MAX};
    g_mutex_init(&watcher->mutex);
    g_cond_init(&watcher->wake);
    watcher->thread = g_thread_new("jit", watch, watcher);
    return watcher;
}

void jit_watcher_free(struct jit_watcher *watcher) {
    if (!watcher)
        return;
    g_mutex_lock(&watcher->mutex);
    watcher->stopping = true;
    g_cond_signal(&watcher->wake);
    g_mutex_unlock(&watcher->mutex);
    g_thread_join(watcher->thread);
    g_ptr_array_unref(watcher->jits);
    g_array_unref(watcher->activities);
    g_mutex_clear(&watcher->mutex);
    g_cond_clear(&watcher->wake);
    g_free(watcher);
}

void jit_watcher_flush(struct jit_watcher *watcher) {
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&watcher->mutex);
    watcher->flushes_asked += watcher->jits->len > 0;
    g_cond_signal(&watcher->wake);
}

bool jit_watcher_is_flushed(struct jit_watcher *watcher) {
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&watcher->mutex);
    return watcher->flushes_done == watcher->flushes_asked;
}

bool jit_watcher_take_activities(struct jit_watcher *watcher, int64_t wanted_ns, GArray *activities) {
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&watcher->mutex);
    g_array_append_vals(activities, watcher->activities->data, watcher->activities->len);
    g_array_set_size(watcher->activities, 0);
    if (watcher->polled_ns < wanted_ns)
        g_cond_signal(&watcher->wake);
    return watcher->polled_ns >= wanted_ns;
}

bool jit_watcher_lacks_runtime(const struct jit *jit, enum runtime_kind kind) {
    return jit->runtimes[kind].is_mapped && !jit->runtimes[kind].runtime;
}

struct runtime *jit_watcher_runtime(const struct jit *jit, enum runtime_kind kind) {
    return jit->runtimes[kind].runtime;
}

void jit_watcher_add_runtime(struct jit *jit, enum runtime_kind kind, struct runtime *runtime) {
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&jit->watcher->mutex);
    jit->runtimes[kind].runtime = runtime;
    jit->watcher->has_new_jit = true;
    jit->watcher->polled_ns = 0;
    g_cond_signal(&jit->watcher->wake);
}

void jit_watcher_note_mapping(struct jit *jit, const char *path, uint64_t inode) {
    jit->runtimes[runtime_kind_of(path)].is_mapped = true;
    if (g_str_equal(path, "[stack]"))
        jit->has_executable_stacks = true;
    if (!g_str_has_suffix(path, ".dump") || !strstr(path, "/jit-"))
        return;
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&jit->watcher->mutex);
    g_free(jit->dump_path);
    jit->dump_path = g_strdup(path);
    jit->dump_inode = inode;
}

struct jit *jit_watcher_add_process(struct jit_watcher *watcher, const struct task_info *task) {
    /* A process that is watched a second time gets another object, since the first has other addresses. */
    g_autofree char *identity = g_strdup_printf("jit %u %" PRId64, task->pid, clock_read_ns(CLOCK_REALTIME));
    struct jit *jit = g_new(struct jit, 1);
    *jit = (struct jit){
        .watcher = watcher,
        .module = {.kind = MODULE_JIT, .path = g_strdup("[jit]"), .object = object_key_of(identity, strlen(identity))},
        .pid = task->pid,
        .parent_pid = task->ppid,
        .start_ns = task->process_start_ns,
        .added_ns = clock_now_ns(),
        .in_run = task->runs[0],
        .pages = jit_code_cache_new(),
        .plans = g_ptr_array_new_with_free_func(g_free),
        .new_addresses = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
        .was_sampled = true, /* else a poll that precedes the first frame is followed by a long sleep */
        .root_fd = -1,
        .memory_fd = -1,
        .map = {.fd = -1, .checked_ns = MAX(task->image_ns, 0)},
        .dump = {.fd = -1, .is_dump = true, .checked_ns = MAX(task->image_ns, 0)},
        .addresses = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
    };
    g_mutex_init(&jit->sampling_mutex);
    entry_hash(ENTRY_MODULE, &jit->module.entry);
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&watcher->mutex);
    g_ptr_array_add(watcher->jits, jit);
    watcher->has_new_jit = true;
    g_cond_signal(&watcher->wake);
    return jit;
}

void jit_watcher_release(struct jit *jit) {
    if (!jit)
        return;
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&jit->watcher->mutex);
    jit->released = true;
}

struct frame jit_watcher_frame(struct jit *jit, uint64_t low, uint64_t high, uint64_t address, bool is_leaf,
                               bool may_read) {
    g_autoptr(GMutexLocker) sampling = g_mutex_locker_new(&jit->sampling_mutex);
    bool is_new = !u128_map_get(&jit->seen, address, 0) && jit->seen.count < ADDRESSES_MAX;
    if (is_new)
        *u128_map_at(&jit->seen, address, 0) = 1;
    if (may_read && !jit->has_executable_stacks && (is_new || is_leaf))
        jit_code_cache_request(jit->pages, address, is_leaf, low, high);
    if (!jit->was_sampled)
        jit->was_sampled = true;
    if (is_new) {
        g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&jit->watcher->mutex);
        g_array_append_val(jit->new_addresses, address);
    }
    return (struct frame){&jit->module, address};
}

static const struct access_plan *plan_at(struct jit *jit, uint64_t address) {
    uint8_t code[2 * ACCESS_CODE_REACH];
    if (!ACCESS_SUPPORTED || !jit_code_cache_copy(jit->pages, address - ACCESS_CODE_REACH, code, sizeof code))
        return NULL;
    if (jit->plans->len == PLANS_MAX) {
        u128_map_clear(&jit->plan_numbers);
        g_ptr_array_set_size(jit->plans, 0);
    }
    uint32_t *number = u128_map_at(&jit->plan_numbers, XXH3_64bits(code, sizeof code), 0);
    if (!*number) {
        g_ptr_array_add(jit->plans,
                        access_plan_new(&(struct sampled_code){span_of(code, sizeof code), ACCESS_CODE_REACH}, false));
        *number = jit->plans->len;
    }
    return jit->plans->pdata[*number - 1];
}

void jit_watcher_find_accesses(struct jit *jit, const struct thread_state *state, const struct access_sources *sources,
                               struct access_list *list) {
    g_autoptr(GMutexLocker) sampling = g_mutex_locker_new(&jit->sampling_mutex);
    jit->is_examined = true;
    const struct access_plan *plan = plan_at(jit, state->registers[REGISTER_PC]);
    if (plan)
        access_plan_apply(plan, state, sources, list);
}
