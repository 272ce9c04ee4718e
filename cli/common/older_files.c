#include "cli/common/older_files.h"

#include <stdbool.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/text.h"

enum {
    PATHS_SHOWN = 4
};

struct older_file {
    const char *path;
    struct stat status;
};

static GArray *watched;

void older_files_watch(const char *path) {
    struct older_file file = {g_intern_string(path)};
    if (!path || g_str_equal(path, "-") || stat(path, &file.status) < 0 || !S_ISREG(file.status.st_mode) ||
        !file.status.st_size)
        return;
    watched = watched ?: g_array_new(FALSE, FALSE, sizeof file);
    g_array_append_val(watched, file);
}

static bool is_unchanged(const struct older_file *file) {
    struct stat now;
    return stat(file->path, &now) == 0 && now.st_ino == file->status.st_ino && now.st_size == file->status.st_size &&
           timespec_ns(now.st_mtim) == timespec_ns(file->status.st_mtim);
}

char *older_files_describe(void) {
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    for (unsigned i = 0; watched && i < watched->len; i++)
        if (is_unchanged(&g_array_index(watched, struct older_file, i)))
            g_ptr_array_add(paths, (char *)g_array_index(watched, struct older_file, i).path);
    g_autofree char *list = text_join_some(paths, PATHS_SHOWN);
    return paths->len ? g_strdup_printf("the older %s %s %s still there", paths->len == 1 ? "file" : "files", list,
                                        paths->len == 1 ? "is" : "are")
                      : NULL;
}
