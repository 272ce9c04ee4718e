/* ringside: finds the command, runs it, and turns its result into an exit status. */
#include <locale.h>
#include <nss.h>
#include <stdio.h>

#include "base/error.h"
#include "cli/commands/commands.h"
#include "cli/common/older_files.h"
#include "cli/common/progress_line.h"
#include "cli/live/live.h"
#include "cli/remote/remote.h"
#include "cli/render/render.h"
#include "cli/render/text_layout.h"

static void print_overview(FILE *stream) {
    fputs("Usage: ringside COMMAND [OPTION...]\n\nRecords benchmarks, and shows what ran, what waited and which cache "
          "lines were contended.\n\nCommands:\n",
          stream);
    for (size_t i = 0; command_table[i]; i++)
        fprintf(stream, "  %-11s %s\n", command_table[i]->name, command_table[i]->summary);
    fputs("\nExample:\n  sudo ringside run --name base -- ./benchmark\n  sudo ringside top --run base\n\n"
          "'ringside COMMAND --help' lists a command's options.\n",
          stream);
}

static int answer_query(struct options *options, GError **error) {
    const struct command *command = options->command;
    struct output output;
    int r = output_parse(options, &output, error);
    if (r < 0)
        return r;
    g_autoptr(answer) answer = answer_new();
    progress_line_show("waiting for the daemon");
    if (command->selects)
        command_flush_daemon(options, answer);
    answer->rows_wanted = output_row_limit(output, command);
    answer->wants_few_threads = output.format == OUTPUT_TEXT;
    answer->progress = progress_line_show("reading");
    r = command_answer(options, answer, error);
    if (r == 0 && command->write_page && options->ci.html)
        r = command->write_page(options, answer, error);
    if (r < 0)
        return r;
    render(answer, output, command);
    return command->exit_status ? command->exit_status(answer) : 0;
}

static const struct command *choose_variant(const struct command *command, char **arguments) {
    g_autofree char *flag = command->variant ? g_strconcat("--", command->variant->flags->name, NULL) : NULL;
    for (; flag && *arguments && !g_str_equal(*arguments, "--"); arguments++)
        if (g_str_has_prefix(*arguments, flag))
            return command->variant;
    return command;
}

static int execute(const struct command *command, char **arguments, GError **error) {
    g_autoptr(options) options = NULL;
    int r = command_parse(command, arguments, &options, error);
    if (r == 0 && command->prepare)
        r = command->prepare(options, error);
    if (r < 0)
        return r;
    if (options->output.full_names)
        text_layout_keep_whole();
    if (options->live.is_on)
        return live_execute(options, error);
    r = options_name_hosts(options) ? remote_execute(options, error)
        : command_is_query(command) ? answer_query(options, error)
                                    : command->execute(options, error);
    progress_line_hide();
    if (r >= 0 && (fflush(stdout) != 0 || ferror(stdout)))
        return error_errno(error, "cannot write the output");
    return r == EXIT_INCONCLUSIVE && options->ci.allows_inconclusive ? EXIT_SUCCESS : r;
}

/* For completion: a command's operands and flags, or without one each command and its summary. */
static int describe(const char *name) {
    for (size_t i = 0; !name && command_table[i]; i++)
        printf("%s\t%s\n", command_table[i]->name, command_table[i]->summary);
    const struct command *command = name ? command_named(name) : NULL;
    if (command)
        command_describe(command);
    return name && !command ? EXIT_USAGE : EXIT_SUCCESS;
}

int main(int argc, char **argv) {
    setlocale(LC_CTYPE, "C.UTF-8");
#ifdef RINGSIDE_STATIC
    /* A static binary cannot load the host's NSS modules, which are built for another C library. */
    __nss_configure_lookup("passwd", "files");
    __nss_configure_lookup("group", "files");
#endif
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    bool wants_help = g_strv_contains((const char *const[]){"--help", "-h", "help", NULL}, argv[1]);
    if (wants_help && argc == 2) {
        print_overview(stdout);
        return EXIT_SUCCESS;
    }
    if (g_str_equal(argv[1], "--version")) {
        puts("ringside " RINGSIDE_VERSION);
        return EXIT_SUCCESS;
    }
    if (g_str_equal(argv[1], "--describe"))
        return describe(argv[2]);
    const char *name = argv[wants_help ? 2 : 1];
    char *help[] = {argv[0], (char *)"--help", NULL};
    const struct command *command = command_named(name);
    if (!command) {
        log_message(*name == '-' ? "the command comes before '%s'; see 'ringside --help'"
                                 : "unknown command '%s'; see 'ringside --help'",
                    name);
        return EXIT_USAGE;
    }
    g_autoptr(GError) error = NULL;
    int r = execute(choose_variant(command, argv + 2), wants_help ? help + 1 : argv + 2, &error);
    g_autofree char *older = r != 0 ? older_files_describe() : NULL;
    if (r > 0 && older)
        log_message("%s", older);
    if (r >= 0)
        return r;
    log_message("%s%s%s", error->message, older ? "; " : "", older ?: "");
    return command->wraps_command ? EXIT_RUN_FAILED : r == -ERROR_USAGE ? EXIT_USAGE : EXIT_FAILURE;
}
