/* ringside status: what the daemon says, or without one what this host would allow; then what the store holds. */
#include <inttypes.h>
#include <unistd.h>

#include "cli/commands/commands.h"
#include "cli/render/text_output.h"
#include "host/noise.h"
#include "host/state.h"
#include "host/status_row.h"
#include "perf/cycles_probe.h"
#include "perf/event.h"
#include "perf/hybrid_pmu.h"
#include "query/inspect/record_sizes.h"
#include "query/inspect/store_status.h"
#include "wire/control.h"
#include "wire/remote_protocol.h"
#include "x86/memory_access.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

static void check_daemon(json_object *reply, struct answer *answer) {
    status_row_add(answer->rows, "daemon", true, NULL, "pid %" PRId64 ", mode %s, %" PRId64 " runs in progress",
                   doc_int(reply, "pid"), doc_string(reply, "mode") ?: "unknown", doc_int(reply, "runs"));
    for (size_t i = 0; i < doc_length(doc_get(reply, "unwritten")); i++)
        row_add(answer->quality, "lost_events", doc_int(doc_at(doc_get(reply, "unwritten"), i), "count"));
    if (doc_string(reply, "write_error"))
        status_row_add(answer->rows, "disk", false, "free some space, or lower max-size", "events are being lost: %s",
                       doc_string(reply, "write_error"));
    if (!json_object_is_type(doc_get(reply, "checks"), json_type_object))
        return;
    json_object_object_foreach (doc_get(reply, "checks"), name, check)
        status_row_add(answer->rows, name, doc_bool(check, "ok"), doc_string(check, "remedy"), "%s",
                       doc_string(check, "detail") ?: "");
}

static void check_host(bool has_daemon, struct answer *answer) {
    g_autoptr(GError) denied = NULL;
    bool allowed = perf_probe_privilege(&denied) == 0;
    if (!has_daemon) {
        status_row_add(answer->rows, "privilege", allowed, allowed ? NULL : denied->message,
                       "this user may %srecord all CPUs", allowed ? "" : "not ");
        bool has_btf = access(KERNEL_BTF, F_OK) == 0;
        status_row_add(
            answer->rows, "scheduler", has_btf, "boot a kernel built with CONFIG_DEBUG_INFO_BTF", "the kernel %s",
            has_btf ? "has the BTF that recording switches takes" : "has no BTF, so switches cannot be recorded");
    }
    if (allowed) {
        g_autoptr(GArray) kinds = core_types_list();
        bool counts = cycles_probe(kinds);
        status_row_add(answer->rows, "hardware counters", counts, "enable the virtual machine's PMU, or use bare metal",
                       "%s", counts ? "cycles count, and can be sampled" : "none, so samples are taken by cpu-clock");
    }
    status_row_add(answer->rows, "contention", ACCESS_SUPPORTED, "use an x86-64 host", "%s",
                   ACCESS_SUPPORTED ? "the timer method works on this architecture"
                                    : "not measured on this architecture");
}

static int report_sizes(const struct options *options, json_object *reply, struct answer *answer, GError **error) {
    int r = query_sizes(&options->request, answer, error);
    /* The message sizes of earlier remote connections, plus those of the current one. */
    struct running_stats remote[MESSAGE_TYPE_COUNT] = {0};
    message_sizes_merge(remote, doc_get(reply, "remote_sizes"));
    for (enum message_type type = 0; type < MESSAGE_TYPE_COUNT; type++) {
        json_object *row = doc_append_map(answer->rows);
        doc_set_string(row, "type", message_type_name(type));
        doc_set_string(row, "kind", "remote");
        if (options->remote_sizes)
            running_stats_merge(&remote[type], options->remote_sizes[type]);
        running_stats_describe_whole(remote[type], row);
    }
    if (r < 0 || !json_object_is_type(doc_get(reply, "message_sizes"), json_type_object))
        return r;
    json_object_object_foreach (doc_get(reply, "message_sizes"), type, sizes) {
        json_object *row = doc_append_map(answer->rows);
        doc_set_string(row, "type", type);
        doc_set_string(row, "kind", "message");
        DOC_SHARE(row, sizes, "count", "min", "max", "mean", "stddev", "sum");
    }
    return 0;
}

static int report_status(const struct options *options, struct answer *answer, GError **error) {
    g_autoptr(json_object) reply = NULL;
    g_autoptr(GError) daemon_error = NULL, store_error = NULL;
    bool is_read_only = options->request.is_read_only;
    if (!is_read_only)
        control_status(options->request.store, &reply, &daemon_error);
    if (options->wants_sizes)
        return report_sizes(options, reply, answer, error);
    ANSWER_COLUMNS(answer, {"check", "CHECK"}, {"ok", "OK"}, {"detail", "DETAIL"}, {"remedy"});
    if (is_read_only) {
        answer_note(answer, "read-only access reports on the store only, not on the daemon or the host");
        return query_store_status(&options->request, answer, error);
    }
    if (reply)
        check_daemon(reply, answer);
    else
        status_row_add(answer->rows, "daemon", false,
                       "start ringsided to record all the time; 'ringside run' works without it", "%s",
                       daemon_error->message);
    check_host(reply, answer);
    int r = query_store_status(&options->request, answer, &store_error);
    if (r == -ENOENT) {
        status_row_add(answer->rows, "store", false, "record one with 'ringside run' or ringsided",
                       "there is none at %s yet", options->request.store);
    } else if (r < 0) {
        g_propagate_error(error, g_steal_pointer(&store_error));
        return r;
    }
    g_autoptr(json_object) host = host_state_read("");
    host_check_noise(host, answer->rows);
    return 0;
}

static void print_checks(const struct answer *answer, json_object *rows) {
    if (!doc_get(doc_at(rows, 0), "check")) {
        text_print_rows(answer, rows);
        return;
    }
    for (size_t i = 0; i < doc_length(rows); i++)
        doc_set_string(doc_at(rows, i), "result", doc_bool(doc_at(rows, i), "ok") ? "ok" : "warning");
    text_print_table((const struct column[]){{"result", "RESULT"}, {"check", "CHECK"}, {"detail", "DETAIL"}, {0}}, rows,
                     0);
    for (size_t i = 0; i < doc_length(rows); i++)
        if (doc_string(doc_at(rows, i), "remedy"))
            text_print_line(false, "For %s: %s", doc_string(doc_at(rows, i), "check"),
                            doc_string(doc_at(rows, i), "remedy"));
}

const struct command status_command = {
    .name = "status",
    .summary = "What this host can measure, what makes it noisy, the history held, and the daemon's cost",
    .example = "ringside status --sizes",
    .flags =
        (const struct flag[]){
            {"sizes", SWITCH(wants_sizes), "Bytes per type of record, and of control and remote message"}, {0}},
    .selects = true,
    .answer = report_status,
    .print_rows = print_checks,
    .shows_all = true,
};
