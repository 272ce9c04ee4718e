/* ringside save. */
#include "export/save.h"

#include "base/error.h"
#include "base/units.h"
#include "cli/commands/commands.h"
#include "cli/common/file_command.h"
#include "cli/render/text_output.h"

static int prepare_save(struct options *options, GError **error) {
    if (!options->output.path)
        return error_set(error, ERROR_USAGE, "name the file, as in 'ringside save --run last -o base.ringside'");
    return file_command_refuse_terminal(options, "a saved file", error);
}

static int write_saved(const struct options *options, int fd, struct answer *answer, GError **error) {
    return save_selection(&options->request, fd, answer, error);
}

static int save(struct options *options, GError **error) {
    g_autoptr(answer) answer = answer_new();
    uint64_t bytes = 0;
    int r = file_command_write(options, answer, &bytes, error);
    if (r != 0)
        return r;
    const char *path = options->output.path;
    g_autofree char *size = format_size(bytes);
    g_autofree char *length = format_duration(doc_int(answer->window, "duration_ns"));
    if (!g_str_equal(path, "-"))
        log_message("saved %s in %s (%s); see 'ringside top --store %s'", length, path, size, path);
    text_print_quality(answer, stderr);
    return 0;
}

const struct command save_command = {
    .name = "save",
    .summary = "Write the selection as one file, which --store and compare read anywhere",
    .example = "ringside save --run nightly -o nightly.ringside",
    .flags = (const struct flag[]){{"output", TEXT(output.path), "FILE", "The file; - for stdout", .hint = HINT_FILE,
                                    .letter = 'o', .is_local = true},
                                   {"partial", SWITCH(request.export.allows_partial),
                                    "Save what is left of a run whose samples have aged out"},
                                   {0}},
    .selects = true,
    .execute = save,
    .remote = REMOTE_FILE,
    .has_private_file = true,
    .prepare_file = prepare_save,
    .write_file = write_saved,
};
