#include "cli/common/file_command.h"

#include <unistd.h>

#include "base/error.h"
#include "cli/common/output_file.h"
#include "cli/common/progress_line.h"

int file_command_refuse_terminal(const struct options *options, const char *what, GError **error) {
    if (output_path_is_terminal(options->output.path))
        return error_set(error, ERROR_USAGE, "%s is not for a terminal; send it to a pipe, or name a file with -o",
                         what);
    return 0;
}

int file_command_write(struct options *options, struct answer *answer, uint64_t *ret_size, GError **error) {
    const struct command *command = options->command;
    g_autoptr(output_file) file = NULL;
    int r = command->prepare_file(options, error) ?: output_file_open(options->output.path, &file, error);
    if (r != 0)
        return r;
    if (command->has_private_file)
        output_file_make_private(file);
    bool shows_progress = progress_line_can_overlap(file->fd);
    if (shows_progress)
        progress_line_show("waiting for the daemon");
    command_flush_daemon(options, answer);
    answer->progress = shows_progress ? progress_line_show("writing") : NULL;
    r = command->write_file(options, file->fd, answer, error) ?: output_file_commit(file, NULL, error);
    progress_line_hide();
    if (r == 0)
        *ret_size = (uint64_t)MAX(lseek(file->fd, 0, SEEK_CUR), 0);
    return r;
}
