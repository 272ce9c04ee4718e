/* The result file of a benchmark harness. */
#include "harness/result_file.h"

#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    auto_fd int fd = fuzz_file(data, size);
    g_autofree char *path = fuzz_path(fd), *remark = NULL;
    g_autoptr(json_object) scores = NULL;
    GError *error = NULL;
    if (fuzz_succeeded(results_read(path, NULL, &scores, &remark, &error), &error))
        g_assert(doc_string(doc_at(scores, 0), "name"));
    return 0;
}
