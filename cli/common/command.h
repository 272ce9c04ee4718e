/* The definition of a CLI command. docs/internals/architecture.md says how to add one. */
#pragma once

#include "cli/common/flag.h"
#include "cli/common/log.h"

enum {
    EXIT_USAGE = 2,
    EXIT_GATE = 3,
    EXIT_SOME_HOSTS = 4,
    EXIT_INCONCLUSIVE = 5,
    EXIT_RUN_FAILED = 125
};

/* What a command that is not a query does with --host. */
enum remote_kind {
    REMOTE_NEVER,
    REMOTE_CONTROL, /* `execute` runs on the remote host */
    REMOTE_FILE     /* `write_file` runs on the remote host */
};

struct command {
    const char *name, *summary, *example;
    const char *operands;               /* for --help; NULL if it takes none */
    enum flag_hint operand_hints[2];    /* for shell completion */
    const struct flag *flags;           /* ends with a nameless flag; may be NULL */
    const struct flag *shared_flags[3]; /* lists shared with other commands */
    bool selects;                       /* it takes the selection flags */
    bool omits_warmup;                  /* by default it selects only the time that a harness measured */
    bool symbolizes;                    /* it takes --debug-dir */

    /* A command of the same name, which is used instead if its first flag is given; may be NULL. */
    const struct command *variant;

    /* Validates the flags and fills in defaults. Runs first, on the local host; may be NULL. */
    int (*prepare)(struct options *options, GError **error);

    /* A query has an analysis, and takes the output flags. */
    analysis *analyse;
    /* Replaces `analyse` for a query that needs more than the request. */
    int (*answer)(const struct options *options, struct answer *answer, GError **error);
    const struct column *columns; /* those that `--by role` merges; may be NULL */
    /* Custom text output; may be NULL. For a stream, `rows` is a single row. */
    void (*print_rows)(const struct answer *answer, json_object *rows);
    bool notes_follow_rows;       /* text has notes only on the modules of the rows shown */
    bool shows_all;               /* the rows are not ranked, so text output has no default limit */
    const char *const *ranked_by; /* the keys that order the rows of several hosts; NULL to leave them by host */
    int (*exit_status)(const struct answer *answer); /* for a gate; may be NULL */
    /* Writes the answer of one host to the local file that --html names; may be NULL. */
    int (*write_page)(const struct options *options, const struct answer *answer, GError **error);

    /* Any other command has this, which returns an exit status or a negative errno. */
    int (*execute)(struct options *options, GError **error);
    enum remote_kind remote;
    /* Runs locally, before the hosts are contacted; may be NULL. */
    int (*prepare_remote)(struct options *options, GError **error);
    /* For REMOTE_FILE. `prepare_file` checks the flags and sets the output path. `write_file` also sets the answer's
     * quality. */
    int (*prepare_file)(struct options *options, GError **error);
    int (*write_file)(const struct options *options, int fd, struct answer *answer, GError **error);
    /* If `joins_files` returns true, `join_files` merges the hosts' files into one. Each part has `label`, `role`,
     * `clock_offset_ns`, and either `path` or `failure`. */
    bool (*joins_files)(const struct options *options);
    int (*join_files)(const struct options *options, json_object *parts, GError **error);
    bool has_private_file; /* only the owner may read the output file */
    bool wraps_command;    /* its flags end at the first operand, and its own failures exit with 125 */
};

extern const struct flag output_flags[];

#define NEWER_SOURCE_FLAG \
    { "newer-source", SWITCH(request.newer_source), "Show source files even if they are newer than the binary" }

static inline bool command_is_query(const struct command *command) {
    return command->analyse || command->answer;
}

static inline bool command_is_remote(const struct command *command) {
    return command_is_query(command) || command->remote != REMOTE_NEVER;
}

/* NULL if the command has no such flag. */
const struct flag *command_flag(const struct command *command, const char *name);

/* Parses the arguments after the command's name. Defaults the store unless hosts are given. Exits after --help. */
int command_parse(const struct command *command, char **arguments, struct options **ret_options, GError **error);

/* Parses flags in the remote protocol's form. The caller must have checked that the command accepts each. */
int command_parse_raw(const struct command *command, json_object *raw_flags, struct options **ret_options,
                      GError **error);

void options_free(struct options *options);
DEFINE_AUTOPTR(options, options_free);

/* Whether a flag of the command was given, and its text; NULL for a switch or a repeated flag. */
bool options_have(const struct options *options, const char *name);
const char *options_text(const struct options *options, const char *name);

/* Sets a flag as if it were on the command line, so that remote hosts get it too. Takes ownership of `value`. */
int options_set(struct options *options, const char *name, json_object *value, GError **error);

/* Prints what completion needs: the operands with their hints, and then a line for each flag. */
void command_describe(const struct command *command);

/* Runs a query. */
int command_answer(const struct options *options, struct answer *answer, GError **error);

/* Asks the daemon to flush, unless the request is for a run or read-only. Sets `request.unwritten` to what the daemon
 * failed to write. */
void command_flush_daemon(struct options *options, struct answer *answer);
