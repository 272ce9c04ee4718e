#include "elf/debuginfod.h"

#include <dlfcn.h>

#include "base/fd.h"

#ifdef RINGSIDE_STATIC

/* A static program cannot load the host's libraries, so it runs the client that comes with libdebuginfod. */
static int fetch(const char *build_id, bool wants_code) {
    const char *arguments[] = {"debuginfod-find", wants_code ? "executable" : "debuginfo", build_id, NULL};
    g_autofree char *path = NULL;
    g_spawn_sync(NULL, (char **)arguments, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL, &path,
                 NULL, NULL, NULL);
    return path ? open_regular_file(g_strchomp(path)) : -1;
}

#else

/* As in <elfutils/debuginfod.h>. With a length of 0, the build id is in hex. */
typedef void *client_begin(void);
typedef int client_find(void *client, const unsigned char *build_id, int length, char **ret_path);
typedef void client_end(void *client);

/* Loaded on demand, as libdw does: loading it and libcurl takes longer than most queries. */
static int fetch(const char *build_id, bool wants_code) {
    void *library = dlopen("libdebuginfod.so.1", RTLD_LAZY);
    if (!library)
        return -1;
    client_begin *begin = (client_begin *)dlsym(library, "debuginfod_begin");
    client_find *find =
        (client_find *)dlsym(library, wants_code ? "debuginfod_find_executable" : "debuginfod_find_debuginfo");
    client_end *end = (client_end *)dlsym(library, "debuginfod_end");
    void *client = begin && find && end ? begin() : NULL;
    if (!client)
        return -1;
    int fd = find(client, (const unsigned char *)build_id, 0, NULL);
    end(client);
    return MAX(fd, -1);
}

#endif

struct elf_file *debuginfod_fetch(const char *build_id, bool wants_code) {
    if (!*(g_getenv("DEBUGINFOD_URLS") ?: "") ||
        !g_regex_match_simple("^([0-9a-f]{2}){2,64}\\z", build_id, G_REGEX_RAW, 0))
        return NULL;
    g_autoptr(elf_file) file = elf_file_adopt(fetch(build_id, wants_code));
    return file && g_strcmp0(file->build_id, build_id) == 0 ? g_steal_pointer(&file) : NULL;
}
