/* A perf.data file: its headers, and its records in both orders. */
#include "fuzz.h"
#include "import/perf_data_order.h"

static void visit(void *count, const struct perf_data_event *event, const struct perf_record *record) {
    (void)event, (void)record;
    ++*(size_t *)count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    auto_fd int fd = fuzz_file(data, size);
    g_autoptr(perf_data) file = NULL;
    size_t scanned = 0, replayed = 0;
    if (perf_data_open(fd, &file, NULL) == 0 &&
        perf_data_scan(file, visit, &scanned, &(struct perf_omissions){0}, NULL) == 0 &&
        perf_data_replay(file, visit, &replayed) == 0)
        g_assert(scanned == replayed);
    return 0;
}
