/* The brief throttles of a tickless core, in made-up recordings of a second. */
#include <linux/perf_event.h>

#include "base/bytes.h"
#include "common/programs.h"

SUITE(throttles);

static void add_record(struct bytes *file, uint32_t type, const void *body, size_t size) {
    bytes_put(file, &(struct perf_event_header){type, PERF_RECORD_MISC_USER, 8 + size}, 8);
    bytes_put(file, body, size);
}

/* A sample each millisecond, and a throttle in place of one in so many. */
static void import_throttled(const char *name, uint64_t every) {
    auto_bytes struct bytes file = {0};
    bytes_put(&file, "PERFILE2\020\0\0\0\0\0\0\0", 16);
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .size = sizeof attr,
                                   .sample_period = 1000000,
                                   .sample_id_all = 1,
                                   .sample_type =
                                       PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU};
    add_record(&file, 64, &attr, sizeof attr);
    for (uint64_t i = 0, task = UINT64_C(100) << 32 | 100; i < 1000; i++) {
        uint64_t ns = 1000000000 + i * 1000000;
        if (i % every != every / 2)
            add_record(&file, PERF_RECORD_SAMPLE, (uint64_t[]){0x400100, task, ns, 0}, 32);
        for (uint32_t end = 0; end < 2 && i % every == every / 2; end++) {
            ns += end ? 1000000 : 0;
            add_record(&file, PERF_RECORD_THROTTLE + end, (uint64_t[]){ns, 1, 1, task, ns, 0}, 48);
        }
    }
    cr_assert(g_file_set_contents(path_join(scratch, name), (const char *)file.data, (gssize)file.size, NULL));
    succeed(RINGSIDE("import", path_join(scratch, name)));
}

Test(throttles, cost_only_their_own_time_and_compare_keeps_its_functions) {
    import_throttled("plain", 10000);
    import_throttled("brief", 100);
    json_object *gaps = json_member(json_member(QUERY("top", "--run", "brief"), "quality"), "gaps");
    cr_expect(json_length(gaps) == 1 && json_sum(gaps, "duration_ns") == 10000000 && json_sum(gaps, "parts") == 10,
              "%s", shown(gaps));
    import_throttled("frequent", 10);
    for (const char *const *run = ARGS("brief", "frequent"); *run; run++) {
        json_object *kept = json_item(ROWS("compare", "plain", *run), 0);
        cr_expect(ABS(json_int(kept, "candidate_ns") - 1000000000) < 1000000 && json_member(kept, "delta_ns"), "%s",
                  shown(kept));
    }

    import_throttled("constant", 3);
    json_object *rows = ROWS("compare", "plain", "constant");
    cr_expect(!json_length(rows) || !json_member(json_item(rows, 0), "delta_ns"), "%s", shown(rows));
}
