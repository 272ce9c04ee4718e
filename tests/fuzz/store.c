/* A store's folder, as a query reads it and as a daemon takes it over. Its files come from a saved file. */
#include <fcntl.h>
#include <sys/sendfile.h>

#include "store/bundle.h"
#include "store/run.h"
#include "stores.h"
#include "support/paths.h"
#include "writer/run_writer.h"

enum {
    DEPTH_MAX = 2
};

static void extract(const struct bundle *bundle, const char *folder, int folder_fd, int depth) {
    g_autoptr(GPtrArray) names = bundle_list_folder(bundle, folder);
    for (unsigned i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        g_autofree char *path = depth ? g_strconcat(folder, "/", name, NULL) : g_strdup(name);
        auto_fd int member = bundle_open_member(bundle, path), fd = -1;
        /* Only what is newly made is written to, so that no name leads out of the folder. */
        if (member >= 0 && (fd = openat(folder_fd, name, O_WRONLY | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR)) >= 0)
            sendfile(fd, member, &(off_t){0}, INT_MAX);
        else if (depth < DEPTH_MAX && mkdirat(folder_fd, name, S_IRWXU) == 0)
            extract(bundle, path, fd = openat(folder_fd, name, O_DIRECTORY), depth + 1);
    }
}

static void take_over(const char *path) {
    g_autoptr(store) store = NULL;
    if (store_open_for_writing(path, &store, NULL) < 0)
        return;
    struct retention *retention = retention_new(store);
    retention_set_max_size(retention, store_budget(store));
    run_close_abandoned(store, retention);
    retention_next_run(retention);
    for (enum ring_kind ring = 0; ring < RING_COUNT; ring++)
        retention_next_generation(retention, ring);
    retention_set_max_size(retention, retention_min_size(1));
    retention_free(retention);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    auto_fd int fd = size ? fuzz_resealed_file(data, size - 1) : -1;
    struct bundle *bundle = NULL;
    if (!size || bundle_open(fd, &bundle) < 0)
        return 0;
    g_autofree char *folder = scratch_new();
    auto_fd int folder_fd = open(folder, O_DIRECTORY | O_CLOEXEC);
    extract(bundle, ".", folder_fd, 0);
    bundle_free(bundle);
    fuzz_query(folder, data[size - 1]);
    take_over(folder);
    scratch_remove(folder);
    return 0;
}
