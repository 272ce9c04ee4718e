/* ringside save. */
#include "export/save.h"

#include <unistd.h>

#include "base/error.h"
#include "base/units.h"
#include "command.h"
#include "output_file.h"
#include "text.h"

static int save(json_object *request, GError **error) {
    const char *path = doc_string(request, "output");
    if (!path)
        return error_set(error, ERROR_USAGE, "name the file, as in 'ringside save --run last -o base.ringside'");
    g_autoptr(output_file) file = NULL;
    g_autoptr(answer) answer = answer_new();
    int r = output_file_open(path, &file, error);
    if (r != 0)
        return r;
    if (isatty(file->fd))
        return error_set(error, ERROR_USAGE, "a saved file is not text; send it to a file or a pipe");
    command_flush_daemon(request, answer);
    r = save_selection(request, file->fd, answer, error) ?: output_file_commit(file, NULL, error);
    if (r != 0)
        return r;
    g_autofree char *size = format_size((uint64_t)MAX(lseek(file->fd, 0, SEEK_CUR), 0));
    g_autofree char *length = format_duration(doc_int(answer->window, "duration_ns"));
    if (!g_str_equal(path, "-"))
        say("saved %s in %s (%s); see 'ringside top --store %s'", length, path, size, path);
    text_print_quality(answer, stderr);
    return 0;
}

const struct command save_command = {
    .name = "save",
    .summary = "Write the selection as one file, which --store and compare read anywhere",
    .example = "ringside save --run nightly -o nightly.ringside",
    .flags =
        (const struct flag[]){{"output", FLAG_VALUE, "FILE", "The file; - for stdout", .letter = 'o', .is_local = true},
                              {0}},
    .selects = true,
    .execute = save,
    .remote = REMOTE_FILE,
};
