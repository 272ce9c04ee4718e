#include "elf/debug_dir.h"

#include <fts.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"
#include "elf/debug_file.h"
#include "elf/debuginfod.h"

enum {
    FILES_MAX = 200000
};

struct found_file {
    char *path, *build_id;
};

struct debug_dir {
    GStrv roots;
    GArray *files; /* the ELF files under the roots; NULL until the first search */
};

int debug_dir_new(const char *const *paths, struct debug_dir **ret_dir, GError **error) {
    g_autoptr(GStrvBuilder) roots = g_strv_builder_new();
    for (; paths && *paths; paths++) {
        if (access(*paths, R_OK) < 0)
            return error_errno(error, "--debug-dir: cannot read %s", *paths);
        g_strv_builder_add(roots, *paths);
    }
    *ret_dir = g_memdup2(&(struct debug_dir){g_strv_builder_end(roots)}, sizeof(struct debug_dir));
    return 0;
}

void debug_dir_free(struct debug_dir *dir) {
    if (!dir)
        return;
    g_strfreev(dir->roots);
    g_clear_pointer(&dir->files, g_array_unref);
    g_free(dir);
}

static void found_file_clear(void *pointer) {
    struct found_file *file = pointer;
    g_free(file->path);
    g_free(file->build_id);
}

static void list_files(struct debug_dir *dir) {
    dir->files = g_array_new(FALSE, FALSE, sizeof(struct found_file));
    g_array_set_clear_func(dir->files, found_file_clear);
    FTS *walk = *dir->roots ? fts_open(dir->roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL) : NULL;
    const FTSENT *entry;
    for (unsigned count = 0; walk && count < FILES_MAX && (entry = fts_read(walk)); count++) {
        g_autoptr(elf_file) file = elf_file_adopt(open_regular_file(entry->fts_path));
        if (file && file->header.e_type != ET_CORE && (file->header.e_type != ET_REL || file->build_id))
            g_array_append_vals(dir->files, &(struct found_file){g_strdup(entry->fts_path), g_strdup(file->build_id)},
                                1);
    }
    if (walk)
        fts_close(walk);
}

static bool matches_without_id(const struct elf_file *file, const char *path, struct binary_identity identity) {
    if (identity.debuglink && g_str_has_suffix(path, identity.debuglink) &&
        debug_file_has_crc(file->fd, identity.debuglink_crc))
        return true;
    return elf_file_has_key(file, identity.key);
}

static void fetch_if_missing(const char *build_id, bool wants_code, GPtrArray *matches) {
    GElf_Shdr header;
    for (unsigned i = 0; i < matches->len; i++)
        if (wants_code ? elf_file_section(matches->pdata[i], ".text", &header) != NULL
                       : debug_file_has_dwarf(matches->pdata[i]))
            return;
    struct elf_file *file = debuginfod_fetch(build_id, wants_code);
    if (file)
        g_ptr_array_add(matches, file);
}

GPtrArray *debug_dir_find(struct debug_dir *dir, struct binary_identity identity) {
    GPtrArray *matches = g_ptr_array_new_with_free_func((GDestroyNotify)elf_file_free);
    if (!dir->files)
        list_files(dir);
    for (unsigned i = 0; i < dir->files->len; i++) {
        const struct found_file *found = &g_array_index(dir->files, struct found_file, i);
        if (g_strcmp0(found->build_id, identity.build_id) != 0)
            continue;
        g_autoptr(elf_file) file = elf_file_adopt(open_regular_file(found->path));
        if (file && (identity.build_id || matches_without_id(file, found->path, identity)))
            g_ptr_array_add(matches, g_steal_pointer(&file));
    }
    if (identity.build_id && identity.wants_code)
        fetch_if_missing(identity.build_id, true, matches);
    if (identity.build_id)
        fetch_if_missing(identity.build_id, false, matches);
    return matches;
}
