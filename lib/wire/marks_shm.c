#include "wire/marks_shm.h"

#include <math.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/order.h"
#include "base/running_stats.h"

/* These keep an iteration within one frame, and a run within its share of the store. */
enum {
    RUN_CHANGES_MAX = 32768,
    STATS_MAX = 512
};

#define COUNT_MAX (UINT64_C(1) << 52)

int marks_shm_new(uint64_t iterations, struct marks_shm **ret_page, GError **error) {
    auto_fd int fd = memfd_create("ringside-marks", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || ftruncate(fd, sizeof(struct ringside_page_)) < 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0)
        return error_errno(error, "cannot create the shared memory for marks");
    struct ringside_page_ *shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (shared == MAP_FAILED)
        return error_errno(error, "cannot create the shared memory for marks");
    shared->magic = RINGSIDE_MAGIC_;
    shared->change_limit = (uint32_t)MIN(RINGSIDE_CHANGES_, RUN_CHANGES_MAX / iterations);
    *ret_page = g_new(struct marks_shm, 1);
    **ret_page = (struct marks_shm){shared, g_steal_fd(&fd)};
    return 0;
}

void marks_shm_free(struct marks_shm *page) {
    if (!page)
        return;
    munmap(page->shared, sizeof *page->shared);
    fd_close(&page->fd);
    g_free(page);
}

/* A path rather than an inherited descriptor, which shells and interpreters close. /proc may belong to another PID
 * namespace than getpid. */
char *marks_shm_path(const struct marks_shm *page) {
    g_autofree char *self = g_file_read_link("/proc/self", NULL);
    return g_strdup_printf("/proc/%s/fd/%d", self ?: "0", page->fd);
}

void marks_shm_start_measuring(struct marks_shm *page) {
    __atomic_store_n(&page->shared->measuring, 1, __ATOMIC_RELAXED);
}

void marks_shm_apply(struct ringside_page_ *shared, json_object *mark) {
    /* The page counts as unused while next_lane is 0, and a thread that got its lane from another page does not
     * increment it. */
    __atomic_fetch_add(&shared->next_lane, 1, __ATOMIC_RELAXED);
    if (doc_get(mark, "value"))
        ringside_put_value_(shared, doc_string(mark, "name"), doc_double(mark, "value"));
    else
        ringside_put_phase_(shared, doc_string(mark, "name"), (uint64_t)MAX(doc_int(mark, "ops"), 0));
}

struct collection {
    const struct ringside_page_ *shared;
    json_object *marks;
    uint32_t numbers[RINGSIDE_NAMES_]; /* in the document's `names`, from 1 */
    uint64_t ops[RINGSIDE_NAMES_], lost;
};

static int64_t intern_name(struct collection *collection, uint64_t name) {
    if (name == 0 || name >= RINGSIDE_NAMES_)
        return 0;
    json_object *names = doc_get(collection->marks, "names");
    if (!collection->numbers[name]) {
        g_autofree char *text = g_strndup(collection->shared->names[name], RINGSIDE_NAME_SIZE_ - 1);
        json_object_array_add(names, json_object_new_string(text));
        collection->numbers[name] = (uint32_t)doc_length(names);
    }
    return collection->numbers[name];
}

static void append_pair(json_object *list, int64_t first, int64_t second) {
    json_object *pair = json_object_new_array_ext(2);
    json_object_array_add(pair, json_object_new_int64(first));
    json_object_array_add(pair, json_object_new_int64(second));
    json_object_array_add(list, pair);
}

static int compare_changes(const void *left, const void *right) {
    const struct ringside_change_ *a = left, *b = right;
    return ORDER_OF(a->time_ns, b->time_ns);
}

static void collect_phases(struct collection *collection, int64_t start_ns, int64_t end_ns) {
    const struct ringside_page_ *shared = collection->shared;
    g_autoptr(GArray) changes = g_array_new(FALSE, FALSE, sizeof(struct ringside_change_));
    for (uint64_t i = 0; i < shared->change_count && i < RINGSIDE_CHANGES_; i++)
        if (__atomic_load_n(&shared->changes[i].time_ns, __ATOMIC_ACQUIRE) > 0)
            g_array_append_val(changes, shared->changes[i]);
    g_array_sort(changes, compare_changes);
    json_object *phases = doc_add_list(collection->marks, "phases");
    for (unsigned i = 0; i < changes->len; i++) {
        const struct ringside_change_ *change = &g_array_index(changes, struct ringside_change_, i);
        int64_t until_ns = i + 1 < changes->len ? MIN(change[1].time_ns, end_ns) : end_ns;
        int64_t from_ns = MAX(change->time_ns, start_ns);
        if (from_ns > until_ns || change->time_ns <= 0)
            continue;
        /* If --delay cuts a phase, the operations that were declared at its start are prorated by time. */
        double share =
            from_ns > change->time_ns ? (double)(until_ns - from_ns) / (double)(until_ns - change->time_ns) : 1;
        collection->ops[change->name % RINGSIDE_NAMES_] +=
            (uint64_t)llround((double)MIN(change->ops, COUNT_MAX) * share);
        append_pair(phases, intern_name(collection, change->name), from_ns - start_ns);
    }
}

static void collect_ops(struct collection *collection) {
    json_object *ops = doc_add_list(collection->marks, "ops");
    for (uint32_t phase = 0; phase < RINGSIDE_NAMES_; phase++) {
        uint64_t count = collection->ops[phase];
        for (uint32_t lane = 0; lane < RINGSIDE_LANES_; lane++)
            count += collection->shared->ops[lane][phase];
        if (count)
            append_pair(ops, intern_name(collection, phase), (int64_t)MIN(count, COUNT_MAX));
    }
}

static void collect_values(struct collection *collection) {
    json_object *values = doc_add_list(collection->marks, "values");
    g_autofree struct running_stats *stats = g_new0(struct running_stats, STATS_MAX);
    uint32_t keys[STATS_MAX], count = 0;
    for (uint32_t i = 0; i < RINGSIDE_CELLS_; i++) {
        struct ringside_cell_ partial = collection->shared->cells[i];
        if (!partial.key || !partial.count || partial.count > COUNT_MAX)
            continue;
        uint32_t at = 0;
        while (at < count && keys[at] != partial.key)
            at++;
        if (at == STATS_MAX) {
            collection->lost += partial.count;
            continue;
        }
        keys[at] = partial.key;
        count = MAX(count, at + 1);
        running_stats_merge(&stats[at], (struct running_stats){(int64_t)partial.count, partial.min, partial.max,
                                                               partial.sum, partial.mean, partial.squares});
    }
    for (uint32_t i = 0; i < count; i++) {
        json_object *value = doc_append_map(values);
        doc_set_int(value, "name", intern_name(collection, keys[i] % RINGSIDE_NAMES_));
        doc_set_int(value, "phase", intern_name(collection, keys[i] / RINGSIDE_NAMES_));
        running_stats_describe(stats[i], value);
    }
}

void marks_shm_collect(const struct marks_shm *page, json_object *iteration) {
    const struct ringside_page_ *shared = page->shared;
    if (!shared->change_count && !shared->next_lane && !shared->lost)
        return;
    struct collection collection = {.shared = shared, .marks = doc_add_map(iteration, "marks"), .lost = shared->lost};
    doc_add_list(collection.marks, "names");
    collect_phases(&collection, doc_int(iteration, "start_ns"), doc_int(iteration, "end_ns"));
    collect_ops(&collection);
    collect_values(&collection);
    doc_set_int(collection.marks, "lost", (int64_t)MIN(collection.lost, COUNT_MAX));
}
