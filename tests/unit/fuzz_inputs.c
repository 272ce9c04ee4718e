/* Replays tests/fuzz/inputs: the seeds of the fuzz targets, and what once made one fail. A target aborts if a parser
 * breaks its contract, and the sanitizers see the rest. */
#include <fcntl.h>

#include "base/fd.h"
#include "fixture.h"

TestSuite(fuzz_inputs, .timeout = 120);

static void replay(const char *name, int (*target)(const uint8_t *data, size_t size)) {
    g_autofree char *folder = g_build_filename(FUZZ_INPUTS, name, NULL);
    g_autoptr(GPtrArray) files = fd_list_folder(AT_FDCWD, folder);
    cr_assert(files && files->len, "%s has no inputs", folder);
    for (unsigned i = 0; i < files->len; i++) {
        g_autofree char *path = g_build_filename(folder, files->pdata[i], NULL), *contents = NULL;
        size_t size = 0;
        cr_assert(g_file_get_contents(path, &contents, &size, NULL));
        g_autofree uint8_t *exact = g_memdup2(contents, size); /* without the NUL, which would hide an over-read */
        target(exact, size);
    }
}

#define REPLAY(name)                                   \
    int fuzz_##name(const uint8_t *data, size_t size); \
    Test(fuzz_inputs, name) {                          \
        replay(#name, fuzz_##name);                    \
    }

REPLAY(block)
REPLAY(config)
REPLAY(hosts)
REPLAY(import)
REPLAY(jit)
REPLAY(results)
REPLAY(rollups)
REPLAY(runtime)
REPLAY(selection)
REPLAY(wire)
