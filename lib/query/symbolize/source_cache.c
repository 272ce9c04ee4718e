#include "query/symbolize/source_cache.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"
#include "base/units.h"
#include "query/answer/subject_notes.h"

#define SOURCE_SIZE_MAX (32 * MIB)

struct source_file {
    GStrv lines; /* NULL if it cannot be read */
    unsigned count;
    int64_t modified_ns;
};

struct source_cache {
    struct answer *answer;
    GHashTable *files;
    enum source_policy policy;
};

static void source_file_free(void *pointer) {
    g_strfreev(((struct source_file *)pointer)->lines);
    g_free(pointer);
}

enum source_policy source_policy_of(const struct request *request) {
    return request->is_read_only ? SOURCES_NONE : request->newer_source ? SOURCES_ANY : SOURCES_AS_BUILT;
}

struct source_cache *source_cache_new(struct answer *answer, enum source_policy policy) {
    struct source_cache sources = {answer, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, source_file_free),
                                   policy};
    return g_memdup2(&sources, sizeof sources);
}

void source_cache_free(struct source_cache *sources) {
    if (sources)
        g_hash_table_unref(sources->files);
    g_free(sources);
}

/* A class names its source by its package alone, so the usual roots of sources are tried. */
static int open_source(const char *path) {
    static const char *const roots[] = {"src/main/java",   "src/jmh/java",   "src/test/java",
                                        "src/main/kotlin", "src/main/scala", "src"};
    int fd = open_regular_file(path);
    for (size_t i = 0; fd < 0 && *path != '/' && !strstr(path, "..") && i < G_N_ELEMENTS(roots); i++) {
        g_autofree char *full = g_build_filename(roots[i], path, NULL);
        fd = open_regular_file(full);
    }
    return fd;
}

static struct source_file *read_source(const char *path) {
    struct source_file *file = g_new0(struct source_file, 1);
    auto_fd int fd = open_source(path);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || (uint64_t)status.st_size > SOURCE_SIZE_MAX)
        return file;
    g_autofree char *text = g_malloc0((size_t)status.st_size + 1);
    if (fd_read_at(fd, text, (size_t)status.st_size, 0) < 0)
        return file;
    file->lines = text_split_lines(text);
    file->count = g_strv_length(file->lines);
    file->modified_ns = timespec_ns(status.st_mtim);
    return file;
}

const char *source_cache_line(struct source_cache *sources, const char *path, uint32_t line, int64_t built_ns) {
    if (sources->policy == SOURCES_NONE) {
        answer_note(sources->answer, "source files are not read for a read-only access");
        return NULL;
    }
    struct source_file *file = g_hash_table_lookup(sources->files, path);
    if (!file)
        g_hash_table_insert(sources->files, g_strdup(path), file = read_source(path));
    bool is_newer = built_ns && file->modified_ns > built_ns;
    if (is_newer && sources->policy == SOURCES_AS_BUILT) {
        subject_note_add(sources->answer, NOTE_SOURCE_LEFT_OUT, path);
        return NULL;
    }
    if (!file->lines)
        subject_note_add(sources->answer, NOTE_SOURCE_UNREADABLE, path);
    else if (is_newer)
        subject_note_add(sources->answer, NOTE_SOURCE_NEWER, path);
    return file->lines && line >= 1 && line <= file->count ? file->lines[line - 1] : NULL;
}
