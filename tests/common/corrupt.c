#include "corrupt.h"

#include <glob.h>
#include <unistd.h>

enum {
    PAGE = 4096
};

const char *first_file(const char *pattern) {
    glob_t found;
    cr_assert_eq(glob(path_join(store, pattern), 0, NULL, &found), 0, "nothing matches %s", pattern);
    const char *path = text_of("%s", found.gl_pathv[0]);
    globfree(&found);
    return path;
}

bool do_harm(const char *path, enum harm harm, off_t offset) {
    g_autofree char *contents = NULL;
    size_t size = 0;
    cr_assert(g_file_get_contents(path, &contents, &size, NULL));
    g_autofree char *before = g_memdup2(contents, size);
    if (harm == HARM_DELETE)
        return unlink(path) == 0;
    if (harm == HARM_FLIP)
        contents[offset] ^= 0x10;
    if (harm == HARM_ZERO)
        memset(contents + offset / PAGE * PAGE, 0, MIN(PAGE, size - (size_t)(offset / PAGE * PAGE)));
    cr_assert(g_file_set_contents(path, contents, harm == HARM_TRUNCATE ? offset : (gssize)size, NULL));
    return harm == HARM_TRUNCATE || memcmp(before, contents, size) != 0;
}

json_object *check_store(void) {
    struct child *process = RINGSIDE("check", "--json");
    json_object *result = parsed(process->out);
    cr_expect_eq(process->status, g_str_equal(json_text(result, "verdict"), "damaged"));
    return result;
}
