/* A perf.data file, all the way to a bundle: tasks, mappings, switches and the store's writer. */
#include "import/import.h"

#include "fuzz.h"
#include "store/bundle.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    auto_fd int fd = fuzz_file(data, size);
    g_autoptr(json_object) description = json_object_new_object();
    struct debug_dir *debug_dir = NULL;
    GError *error = NULL;
    doc_set_string(description, "name", "fuzz");
    g_assert(debug_dir_new(NULL, &debug_dir, NULL) == 0);
    auto_fd int bundle_fd = import_perf_data(fd, debug_dir, false, NULL, description, &error);
    struct bundle *bundle = NULL;
    if (fuzz_succeeded(bundle_fd, &error))
        g_assert(bundle_open(bundle_fd, &bundle) == 0 && !bundle_is_cut_short(bundle));
    bundle_free(bundle);
    debug_dir_free(debug_dir);
    return 0;
}
