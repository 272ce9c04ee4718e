/* The daemon's config file. */
#include "daemon/common/config.h"

#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    auto_fd int fd = fuzz_file(data, size);
    g_autofree char *path = fuzz_path(fd);
    g_autoptr(GPtrArray) flags = g_ptr_array_new();
    g_autoptr(config) config = NULL;
    GError *error = NULL;
    if (fuzz_succeeded(config_load(path, flags, &config, &error), &error))
        g_assert(*config->store && config->freq_hz && config->max_runs);
    return 0;
}
