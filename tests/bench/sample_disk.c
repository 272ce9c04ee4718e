/* Bytes on disk for each sample with its whole stack, on a server built without frame pointers. */
#include "background.h"
#include "perf_tool.h"

#define FREQ "999"

enum {
    TARGET_BYTES = 40,
    TARGET_WHOLE_PERCENT = 99
};

struct trial {
    const struct bench *bench;
    const char *store, *redis_pid;
    const char *const *client;
};

static int measure_ours(const struct trial *trial, double *ret_bytes, double *ret_samples, GError **error) {
    g_autoptr(child) daemon = NULL;
    int r = background_daemon(trial->store, ARGS("--freq", FREQ, "--contention", "off"), &daemon, error);
    if (r == 0)
        r = command_run(trial->client, NULL, error);
    background_stop(daemon);
    if (r == 0)
        r = files_size(trial->store, "cpu*/samples-*.seg", ret_bytes, error);
    return r < 0 ? r : ringside_total(trial->store, ARGS("top", "--by", "cpu"), "samples", ret_samples, NULL, error);
}

static int measure_peer(const struct trial *trial, double *ret_bytes, double *ret_samples, GError **error) {
    g_autofree char *path = bench_path(trial->bench, "perf.data");
    int r =
        perf_run(trial->bench, ARGS("record", "-F", FREQ, "--call-graph", "dwarf", "-p", trial->redis_pid, "-o", path),
                 trial->client, NULL, error);
    if (r == 0)
        r = files_size(trial->bench->folder, "perf.data", ret_bytes, error);
    return r < 0 ? r : perf_count_samples(trial->bench, path, NULL, ret_samples, error);
}

static int report_whole_stacks(const struct trial *trial, GError **error) {
    g_autoptr(json_object) answer = NULL;
    double samples = 0, truncated = 0;
    int r = ringside_total(trial->store, ARGS("top", "--pid", trial->redis_pid), "samples", &samples, &answer, error);
    if (r == 0)
        r = answer_quality(answer, "truncated_stacks", &truncated, error);
    if (r < 0)
        return r;
    struct estimate whole = estimate_exact(100 * (1 - truncated / samples));
    report_add(trial->bench->report,
               (struct row){"whole stacks of `redis-server`", g_strdup_printf("%.2f%% of %.0f", whole.value, samples),
                            .target = g_strdup_printf("at least %d%%", TARGET_WHOLE_PERCENT),
                            .verdict = verdict_at_least(whole, TARGET_WHOLE_PERCENT)});
    return 0;
}

static int measure(const struct bench *bench, GError **error) {
    g_autoptr(child) redis = NULL;
    g_auto(GStrv) client = NULL;
    int r = background_redis(bench, &redis, &client, error);
    if (r < 0)
        return r;
    g_autofree char *store = bench_path(bench, "store"), *pid = g_strdup_printf("%d", redis->pid);
    struct trial trial = {bench, store, pid, AS_ARGS(client)};
    double our_bytes = 0, our_samples = 0, peer_bytes = 0, peer_samples = 0;
    r = measure_ours(&trial, &our_bytes, &our_samples, error);
    if (r == 0)
        r = measure_peer(&trial, &peer_bytes, &peer_samples, error);
    if (r < 0)
        return r;

    struct estimate ours = estimate_exact(ratio_of(our_bytes, our_samples));
    struct estimate peer = estimate_exact(ratio_of(peer_bytes, peer_samples));
    report_add(bench->report,
               (struct row){"disk per sample with its stack, redis at " FREQ " Hz", estimate_format(ours, " B"),
                            estimate_format(peer, " B"), estimate_format(estimate_exact(ours.value / peer.value), ""),
                            g_strdup_printf("at most %d B", TARGET_BYTES), verdict_at_most(ours, TARGET_BYTES)});
    report_note(
        bench->report,
        "the size of `cpu*/samples-*.seg` with `--contention off` over its %.0f samples, of server and "
        "client; the archive of binaries is left out. `perf record --call-graph dwarf` took %.0f of the server.",
        our_samples, peer_samples);
    return report_whole_stacks(&trial, error);
}

const struct benchmark sample_disk = {
    "sample-disk", "bytes stored for a sample and its stack", {"perf", "redis-server", "redis-benchmark"}, measure};
