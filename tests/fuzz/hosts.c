/* A hosts file. Nothing is connected to. */
#include "cli/remote/hosts.h"

#include "fuzz.h"

/* Neither ssh nor a shell may take it for anything else. */
static bool is_plain(const char *word) {
    return *word && *word != '-' && !strpbrk(word, " \t\n\"'`$;&|<>()\\*?");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    auto_fd int fd = fuzz_file(data, size);
    g_autofree char *path = fuzz_path(fd);
    g_autoptr(GPtrArray) hosts = NULL;
    GError *error = NULL;
    if (!fuzz_succeeded(hosts_parse(NULL, path, &hosts, &error), &error))
        return 0;
    for (unsigned i = 0; i < hosts->len; i++) {
        const struct host *host = hosts->pdata[i];
        g_assert(is_plain(host->name) && (!host->user || is_plain(host->user)));
    }
    return 0;
}
