#include "paths.h"

#include <glib.h>
#include <stdio.h>
#include <sys/stat.h>

const char *path_join(const char *folder, const char *name) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return g_intern_string(path);
}

const char *path_ringside(void) {
    return path_join(g_getenv("RINGSIDE_TEST_BUILD") ?: BUILD_ROOT, "cli/ringside");
}

const char *path_ringsided(void) {
    return path_join(g_getenv("RINGSIDE_TEST_BUILD") ?: BUILD_ROOT, "daemon/ringsided");
}

const char *path_built(const char *name) {
    return path_join(BUILD_ROOT, name);
}

const char *path_workload(const char *name) {
    return path_join(BUILD_ROOT "/tests/workloads", name);
}

void path_use_unpacked_tools(void) {
    g_autofree char *path = g_strconcat(path_built("tools/bin"), ":", g_getenv("PATH"), ":/usr/sbin", NULL);
    g_setenv("PATH", path, TRUE);
}

const char *path_of_tool_file(const char *path) {
    return g_file_test(path, G_FILE_TEST_EXISTS) ? path : path_join(path_built("tools/root"), path);
}

char *scratch_new(void) {
    g_autoptr(GError) error = NULL;
    char *folder = g_dir_make_tmp("ringside-test-XXXXXX", &error);
    if (!folder)
        g_error("%s", error->message);
    return folder;
}

/* The folder and everything under it, parents before their children. */
static GPtrArray *list_tree(const char *folder) {
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(paths, g_strdup(folder));
    for (unsigned i = 0; i < paths->len; i++) {
        const char *path = paths->pdata[i];
        g_autoptr(GDir) entries = g_file_test(path, G_FILE_TEST_IS_SYMLINK) ? NULL : g_dir_open(path, 0, NULL);
        for (const char *name; entries && (name = g_dir_read_name(entries));)
            g_ptr_array_add(paths, g_build_filename(path, name, NULL));
    }
    return paths;
}

void scratch_remove(const char *folder) {
    if (!folder)
        return;
    g_autoptr(GPtrArray) paths = list_tree(folder);
    for (unsigned i = paths->len; i > 0; i--)
        remove(paths->pdata[i - 1]);
}

uint64_t folder_bytes(const char *folder) {
    g_autoptr(GPtrArray) paths = list_tree(folder);
    uint64_t bytes = 0;
    for (unsigned i = 0; i < paths->len; i++) {
        struct stat status;
        if (lstat(paths->pdata[i], &status) == 0 && S_ISREG(status.st_mode))
            bytes += (uint64_t)status.st_size;
    }
    return bytes;
}
