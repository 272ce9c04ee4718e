/* The result file of a benchmark harness. */
#include "harness/jmh_windows.h"
#include "harness/result_file.h"
#include "harness/streamed_windows.h"

#include "fuzz.h"

/* As if a byte was written, and a sample taken, every 10 ms. */
static void place_windows(struct timings *timings, size_t size) {
    g_autoptr(GArray) growth = g_array_new(FALSE, FALSE, sizeof(struct file_growth));
    g_autoptr(GArray) samples = g_array_new(FALSE, FALSE, sizeof(struct loop_sample));
    for (size_t i = 1; i <= size; i++) {
        int64_t time_ns = (int64_t)i * 10000000;
        g_array_append_vals(growth, &(struct file_growth){i, time_ns}, 1);
        g_array_append_vals(samples, &(struct loop_sample){time_ns, 1, "jmh_generated.a_jmhTest.a_avgt_jmhStub"}, 1);
    }
    if (g_strcmp0(timings->harness, "jmh") == 0)
        timings_place_jmh(timings, samples, NULL);
    else
        timings_place_streamed(timings, growth, 0, NULL);
    json_object_put(timings_to_marks(timings, 0));
    g_free(timings_describe_remarks(timings));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    auto_fd int fd = fuzz_file(data, size);
    g_autofree char *path = fuzz_path(fd), *remark = NULL;
    g_autoptr(json_object) scores = NULL;
    GError *error = NULL;
    g_autoptr(timings) timings = timings_new();
    if (!fuzz_succeeded(results_read_timed(path, NULL, timings, &scores, &remark, &error), &error))
        return 0;
    g_assert(doc_string(doc_at(scores, 0), "name"));
    place_windows(timings, size);
    return 0;
}
