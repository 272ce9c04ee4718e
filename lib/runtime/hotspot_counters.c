#include "runtime/hotspot_counters.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"

#define RECENT_START_NS (3 * NS_PER_S)
#define COUNT_MAX (INT64_C(1) << 60)

enum {
    MEMORY_MAX = 2 << 20,
    COLLECTORS_MAX = 4,
    FIRST_ENTRY_AT = 24,
    NAME_AT = 4,
    DATA_AT = 16,
    ENTRY_HEADER_SIZE = 20
};

struct totals {
    int64_t count, ns;
};

/* Times are the JVM's ticks, which on Linux are nanoseconds since its start. */
struct reading {
    struct collector_reading {
        struct totals totals;
        int64_t entered, left;
    } collectors[COLLECTORS_MAX];
    struct totals safepoints, compiler, class_loader;
    int64_t began_ms;   /* Unix time */
    bool is_concurrent; /* the collectors' times are not those of pauses */
    char cause[C_STRING_SIZE];
};

struct hotspot_counters {
    uint32_t pid;
    uint64_t start, size;
    int fd; /* the file that the JVM has mapped, which outlasts it; or -1 */
    struct reading last;
    int64_t last_ns;
    int64_t owed_ns;   /* of collections whose safepoint had not ended at the last reading */
    int64_t origin_ns; /* of the ticks */
};

/* Steps over an entry. Returns its name, or NULL at the end. */
static const char *take_entry(struct span *entries, struct span *ret_data) {
    uint64_t size = span_number_at(*entries, 0, sizeof(uint32_t));
    struct span entry = span_take(entries, size), name = entry;
    span_take(&name, span_number_at(entry, NAME_AT, sizeof(uint32_t)));
    *ret_data = entry;
    span_take(ret_data, span_number_at(entry, DATA_AT, sizeof(uint32_t)));
    return size >= ENTRY_HEADER_SIZE && span_left(&name) && memchr(name.at, 0, span_left(&name)) ? (const char *)name.at
                                                                                                 : NULL;
}

static struct span entries_of(struct span memory) {
    span_take(&memory, span_number_at(memory, FIRST_ENTRY_AT, sizeof(uint32_t)));
    return memory;
}

size_t hotspot_counter_find(struct span memory, const char *name) {
    struct span entries = entries_of(memory), data;
    for (const char *found; (found = take_entry(&entries, &data));)
        if (g_str_equal(found, name))
            return (size_t)(data.at - memory.at);
    return 0;
}

static void read_collector(struct reading *reading, const char *name, struct span data, int64_t value) {
    if (*name < '0' || *name >= '0' + COLLECTORS_MAX)
        return;
    struct collector_reading *collector = &reading->collectors[*name++ - '0'];
    if (g_str_equal(name, ".invocations"))
        collector->totals.count = value;
    else if (g_str_equal(name, ".time"))
        collector->totals.ns = value;
    else if (g_str_equal(name, ".lastEntryTime"))
        collector->entered = value;
    else if (g_str_equal(name, ".lastExitTime"))
        collector->left = value;
    reading->is_concurrent |= g_str_equal(name, ".name") && span_left(&data) &&
                              g_strstr_len((const char *)data.at, (gssize)span_left(&data), "Shenandoah");
}

static struct reading parse(struct span memory) {
    struct reading reading = {0};
    const struct {
        const char *name;
        int64_t *sum;
    } sums[] = {{"sun.rt.safepoints", &reading.safepoints.count},
                {"sun.rt.safepointTime", &reading.safepoints.ns},
                {"sun.rt.safepointSyncTime", &reading.safepoints.ns},
                {"sun.ci.totalCompiles", &reading.compiler.count},
                {"java.ci.totalTime", &reading.compiler.ns},
                {"java.cls.loadedClasses", &reading.class_loader.count},
                {"java.cls.sharedLoadedClasses", &reading.class_loader.count},
                {"sun.cls.time", &reading.class_loader.ns},
                {"sun.rt.createVmBeginTime", &reading.began_ms}};
    struct span entries = entries_of(memory), data;
    for (const char *name; (name = take_entry(&entries, &data));) {
        int64_t value = (int64_t)(span_number_at(data, 0, sizeof value) % COUNT_MAX);
        for (size_t i = 0; i < G_N_ELEMENTS(sums); i++)
            if (g_str_equal(name, sums[i].name))
                *sums[i].sum = (*sums[i].sum + value) % COUNT_MAX;
        if (g_str_has_prefix(name, "sun.gc.collector."))
            read_collector(&reading, name + strlen("sun.gc.collector."), data, value);
        if (g_str_equal(name, "sun.gc.lastCause") && span_left(&data))
            memcpy(reading.cause, data.at, MIN(span_left(&data), sizeof reading.cause - 1));
    }
    return reading;
}

/* Only a privileged reader may follow the link. Any other is the JVM's own user, and goes by the path in it. */
static int open_mapped_file(uint32_t pid, uint64_t start, uint64_t end) {
    g_autofree char *link = g_strdup_printf("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, pid, start, end),
                    *root = g_strdup_printf("/proc/%u/root", pid);
    int fd = open(link, O_PATH | O_CLOEXEC);
    if (fd >= 0 || errno != EPERM)
        return fd_reopen_regular(fd);
    g_autofree char *path = g_file_read_link(link, NULL);
    auto_fd int root_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    auto_fd int file_fd = path ? open_regular_file_in(root_fd, path) : -1;
    struct stat status;
    return file_fd >= 0 && fstat(file_fd, &status) == 0 && status.st_uid == geteuid() && status.st_uid
               ? g_steal_fd(&file_fd)
               : -1;
}

struct hotspot_counters *hotspot_counters_new(uint32_t pid, uint64_t start, uint64_t end) {
    struct hotspot_counters counters = {pid, start, MIN(end - start, MEMORY_MAX), open_mapped_file(pid, start, end)};
    return g_memdup2(&counters, sizeof counters);
}

void hotspot_counters_free(struct hotspot_counters *counters) {
    if (counters)
        fd_close(&counters->fd);
    g_free(counters);
}

static struct totals growth(struct totals now, struct totals before) {
    return (struct totals){MAX(now.count - before.count, 0), MAX(now.ns - before.ns, 0)};
}

static void add(GArray *activities, struct runtime_activity activity, enum runtime_work work, struct totals totals) {
    activity.work = work;
    activity.count = MIN(totals.count, UINT32_MAX);
    activity.ns = MIN(totals.ns, NS_PER_DAY);
    if (work <= RUNTIME_SAFEPOINT)
        activity.start_ns = MIN(activity.start_ns, activity.end_ns - activity.ns);
    if (totals.count || totals.ns)
        g_array_append_val(activities, activity);
}

/* The JVM's start in Unix time gives the origin within a few milliseconds, unless the clock has been set since. A
 * collection that ended between two readings corrects it. Returns the pauses. */
static struct totals add_collections(struct hotspot_counters *counters, const struct reading *now,
                                     struct runtime_activity window, GArray *activities) {
    struct totals all = {0};
    for (unsigned i = 0; i < COLLECTORS_MAX && !now->is_concurrent; i++) {
        const struct collector_reading *collector = &now->collectors[i];
        struct totals rest = growth(collector->totals, counters->last.collectors[i].totals);
        if (!rest.count)
            continue;
        all = (struct totals){all.count + rest.count, all.ns + rest.ns};
        counters->origin_ns =
            CLAMP(counters->origin_ns, window.start_ns - collector->left, window.end_ns - collector->left);
        struct totals latest = {1, MIN(collector->left - collector->entered, rest.ns)};
        struct runtime_activity pause = {window.pid, .end_ns = counters->origin_ns + collector->left};
        pause.start_ns = pause.end_ns - latest.ns;
        g_strlcpy(pause.cause, g_str_equal(now->cause, "No GC") ? "" : now->cause, sizeof pause.cause);
        add(activities, pause, RUNTIME_GC, latest);
        pause.end_ns = MAX(pause.start_ns, window.start_ns);
        pause.start_ns = window.start_ns;
        if (rest.count > 1)
            add(activities, pause, RUNTIME_GC, growth(rest, latest));
    }
    return all;
}

void hotspot_counters_update(struct hotspot_counters *counters, struct span memory, int64_t now_ns,
                             GArray *activities) {
    struct reading now = parse(memory);
    /* A pause is counted as it begins, and timed as it ends. */
    for (unsigned i = 0; i < COLLECTORS_MAX; i++)
        if (now.collectors[i].entered > now.collectors[i].left && !now.is_concurrent)
            return;
    if (!now.safepoints.count && !now.class_loader.count)
        return;
    if (!counters->last_ns) {
        counters->origin_ns =
            now.began_ms ? MIN(now.began_ms, COUNT_MAX / NS_PER_MS * 4) * NS_PER_MS - clock_wall_offset_ns() : now_ns;
        bool is_new = counters->origin_ns <= now_ns && now_ns - counters->origin_ns < RECENT_START_NS;
        counters->last = is_new ? counters->last : now;
        counters->last_ns = is_new ? counters->origin_ns : now_ns;
    }
    struct runtime_activity window = {counters->pid, .start_ns = counters->last_ns, .end_ns = now_ns};
    struct totals safepoints = growth(now.safepoints, counters->last.safepoints);
    struct totals collections = add_collections(counters, &now, window, activities);
    struct totals other = growth(safepoints, (struct totals){collections.count, collections.ns + counters->owed_ns});
    /* What is left of a collection's safepoint is the time that the threads took to stop. */
    bool is_of_collection = now.is_concurrent || (!other.count && (collections.count || counters->owed_ns));
    counters->owed_ns = MAX(collections.ns - safepoints.ns, 0);
    if (safepoints.ns) {
        add(activities, window, is_of_collection ? RUNTIME_GC : RUNTIME_SAFEPOINT, other);
    } else {
        now.safepoints.count =
            counters->last.safepoints.count + safepoints.count - other.count; /* one is in progress */
    }
    add(activities, window, RUNTIME_COMPILER, growth(now.compiler, counters->last.compiler));
    add(activities, window, RUNTIME_CLASS_LOADER, growth(now.class_loader, counters->last.class_loader));
    counters->last = now;
    counters->last_ns = now_ns;
}

void hotspot_counters_poll(struct hotspot_counters *counters, struct process_memory *memory, GArray *activities) {
    g_autofree uint8_t *bytes = g_malloc(counters->size + 1);
    if (counters->fd >= 0 ? fd_read_at(counters->fd, bytes, counters->size, 0) == 0
                          : process_memory_read(memory, counters->start, bytes, counters->size))
        hotspot_counters_update(counters, span_of(bytes, counters->size), clock_now_ns(), activities);
}
