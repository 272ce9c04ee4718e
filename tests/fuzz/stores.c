#include "stores.h"

#include "anomalies/anomalies.h"
#include "base/fd.h"
#include "export/save.h"
#include "format/block.h"
#include "query/contention/contention_answer.h"
#include "query/counters/stat.h"
#include "query/findings/explain_answer.h"
#include "query/inspect/check.h"
#include "query/inspect/events.h"
#include "query/inspect/runs.h"
#include "query/inspect/store_status.h"
#include "query/profile/top_answer.h"
#include "query/sched/sched_answer.h"
#include "query/sched/waits_answer.h"

/* Where docs/internals/format.md has the fields of a header. */
enum {
    TYPE_AT = 6,
    STORED_SIZE_AT = 8,
    START_AT = 16
};

static void reseal(uint8_t *data, size_t size) {
    for (uint8_t *at = data; (at = memmem(at, size - (size_t)(at - data), "RSBK", 4));) {
        struct span rest = span_of(at, size - (size_t)(at - data)), header = span_take(&rest, BLOCK_HEADER_SIZE);
        if (header.failed)
            return;
        struct block_info info = {at[TYPE_AT]};
        uint32_t stored_size = 0;
        memcpy(&stored_size, at + STORED_SIZE_AT, sizeof stored_size);
        span_take(&header, START_AT);
        span_read(&header, &info.start_ns, sizeof info.start_ns);
        span_read(&header, &info.end_ns, sizeof info.end_ns);
        span_read(&header, &info.wall_offset_ns, sizeof info.wall_offset_ns);
        span_read(&header, &info.boot, sizeof info.boot);
        auto_bytes struct bytes block = {0};
        block_encode(&info, span_take(&rest, MIN(stored_size, span_left(&rest))), NULL, &block);
        memcpy(at, block.data, block.size);
        at += block.size;
    }
}

int fuzz_resealed_file(const uint8_t *data, size_t size) {
    g_autofree uint8_t *copy = memcpy(g_malloc(size + 1), data, size);
    reseal(copy, size);
    return fuzz_file(copy, size);
}

static int save(const struct request *request, struct answer *answer, GError **error) {
    auto_fd int fd = open_scratch_file();
    return save_selection(request, fd, answer, error);
}

/* Nobody waits for a pool's thread to end, and a leak check meanwhile can take GLib's state of it for lost. */
__attribute__((constructor)) static void keep_pool_threads(void) {
    g_thread_pool_set_max_unused_threads(-1);
    g_thread_pool_set_max_idle_time(0);
}

void fuzz_query(const char *store, uint8_t choice) {
    static const struct {
        analysis *analyse;
        unsigned by;
    } queries[] = {{query_top, BY_THREAD | BY_FUNCTION},
                   {query_sched, BY_CPU},
                   {query_sched},
                   {query_explain},
                   {query_waits},
                   {query_contention},
                   {query_stat},
                   {query_stat, BY_THREAD},
                   {query_events},
                   {query_runs},
                   {query_store_status},
                   {query_check},
                   {save},
                   {query_sched, BY_PROCESS},
                   {query_top},
                   {query_anomalies}};
    struct request request = choice > INT8_MAX ? request_of_run(store, 1) : request_of(store);
    choice %= G_N_ELEMENTS(queries);
    g_autoptr(answer) answer = answer_new();
    request.by = queries[choice].by;
    if (queries[choice].analyse(&request, answer, NULL) == 0 && answer->stream)
        for (json_object *row; (row = answer->stream->next(answer->stream));)
            json_object_put(row);
}
