/* The descriptors and kernel rings that a host of 256 cores needs, from a daemon that has such a core's share. */
#include <stdio.h>

#include "background.h"
#include "base/fd.h"
#include "base/idset.h"
#include "base/units.h"

enum {
    CORES = 256,
    RING_MEMORY_MIB = 2048,   /* the daemon's default for so many */
    DESCRIPTOR_LIMIT = 524288 /* systemd's hard limit for a service, to which the daemon raises its own */
};

struct holdings {
    double core_descriptors, other_descriptors, ring_bytes;
};

static void count_descriptors(int pid, struct holdings *holdings) {
    g_autofree char *folder = g_strdup_printf("/proc/%d/fd", pid);
    g_autoptr(GPtrArray) names = fd_list_folder(-1, folder);
    for (unsigned i = 0; names && i < names->len; i++) {
        g_autofree char *path = g_build_filename(folder, names->pdata[i], NULL);
        g_autofree char *target = g_file_read_link(path, NULL);
        bool is_of_core = target && (strstr(target, "[perf_event]") || g_str_has_suffix(target, ".seg"));
        *(is_of_core ? &holdings->core_descriptors : &holdings->other_descriptors) += 1;
    }
}

static void count_rings(int pid, struct holdings *holdings) {
    g_autofree char *maps = file_read_text("/proc/%d/maps", pid);
    g_auto(GStrv) lines = g_strsplit(maps ?: "", "\n", -1);
    for (char **line = lines; *line; line++) {
        char *rest = NULL;
        uint64_t start = g_ascii_strtoull(*line, &rest, 16);
        if (strstr(*line, "[perf_event]") || strstr(*line, "bpf-map"))
            holdings->ring_bytes += (double)(g_ascii_strtoull(rest + 1, NULL, 16) - start);
    }
}

/* During a run, which has the largest rings, and once it has lasted long enough for every segment to be open. */
static int inspect_daemon(const struct bench *bench, unsigned cores, struct holdings *holdings, GError **error) {
    g_autofree char *store = bench_path(bench, "store");
    g_autofree char *share = g_strdup_printf("%uM", RING_MEMORY_MIB * cores / CORES);
    g_auto(GStrv) start = ringside_command(store, ARGS("start", "limits"), NULL);
    g_autoptr(child) daemon = NULL;
    int r = background_daemon(store, ARGS("--ring-memory", share), &daemon, error);
    if (r == 0)
        r = command_run(AS_ARGS(start), NULL, error);
    if (r == 0)
        r = ringside_record(store, ARGS("sleep", "1"), NULL, error);
    if (r == 0) {
        count_descriptors(daemon->pid, holdings);
        count_rings(daemon->pid, holdings);
    }
    background_stop(daemon);
    if (r == 0 && (holdings->core_descriptors == 0 || holdings->ring_bytes == 0))
        return error_set(error, ENODATA, "/proc shows no rings of the daemon");
    return r;
}

static int measure(const struct bench *bench, GError **error) {
    g_autoptr(idset) online = idset_read_cpus("online");
    struct holdings holdings = {0};
    int r = inspect_daemon(bench, online->count, &holdings, error);
    if (r < 0)
        return r;
    double scale = (double)CORES / online->count;
    struct estimate descriptors = estimate_exact(holdings.core_descriptors * scale + holdings.other_descriptors);
    struct estimate rings = estimate_exact(holdings.ring_bytes * scale / MIB);
    report_add(bench->report, (struct row){"descriptors for 256 cores", estimate_format(descriptors, ""),
                                           .target = g_strdup_printf("at most %d", DESCRIPTOR_LIMIT),
                                           .verdict = verdict_at_most(descriptors, DESCRIPTOR_LIMIT)});
    report_add(bench->report, (struct row){"kernel rings for 256 cores, in a run", estimate_format(rings, " MiB"),
                                           .target = g_strdup_printf("at most %d MiB", RING_MEMORY_MIB),
                                           .verdict = verdict_at_most(rings, RING_MEMORY_MIB)});
    report_note(bench->report,
                "read from `/proc` for a daemon that has, for each core, the ring memory that it would have "
                "among 256, and scaled up. Only the events that this host has are counted.");
    return 0;
}

const struct benchmark host_limits = {"host-limits", "descriptors and ring memory for 256 cores", {NULL}, measure};
