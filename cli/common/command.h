/* What a command of the CLI is. A new one is one file that defines a `struct command`, and one row in commands.c. */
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
    REMOTE_CONTROL, /* it runs there */
    REMOTE_FILE     /* its `write_file` runs there */
};

struct command {
    const char *name, *summary, *example;
    const char *operands;               /* for --help; NULL if it takes none */
    enum flag_hint operand_hints[2];    /* what completion offers for them */
    const struct flag *flags;           /* its own, ending with one without a name; may be NULL */
    const struct flag *shared_flags[3]; /* more such lists */
    bool selects;                       /* it takes the selection flags */
    bool names_code;                    /* it takes --debug-dir */

    /* Checks and settles its own flags before anything else, at this end; may be NULL. */
    int (*prepare)(struct options *options, GError **error);

    /* A query has an analysis, and takes the output flags. */
    analysis *analyse;
    /* In place of that, for a query that needs more than the request. */
    int (*answer)(const struct options *options, struct answer *answer, GError **error);
    const struct column *columns;                                       /* those that `--by role` merges; may be NULL */
    void (*print_rows)(const struct answer *answer, json_object *rows); /* for its own text; gets one row of a stream */
    bool shows_all;               /* its rows are not ranked, so text leaves none out */
    const char *const *ranked_by; /* the keys that order the rows of several hosts; NULL to leave them by host */
    int (*exit_status)(const struct answer *answer); /* for a gate; may be NULL */

    /* Any other command has this, which returns an exit status or a negative errno. */
    int (*execute)(struct options *options, GError **error);
    enum remote_kind remote;
    int (*prepare_remote)(struct options *options,
                          GError **error); /* at this end, before hosts are asked; may be NULL */
    /* For REMOTE_FILE: checks the flags and settles the path; writes the file, and tells the answer of its quality. */
    int (*prepare_file)(struct options *options, GError **error);
    int (*write_file)(const struct options *options, int fd, struct answer *answer, GError **error);
    /* If `joins_files` says so, `join_files` makes the one output of the hosts' files. A part has `label`, `role`,
     * `clock_offset_ns`, and either `path` or `failure`. */
    bool (*joins_files)(const struct options *options);
    int (*join_files)(const struct options *options, json_object *parts, GError **error);
    bool has_private_file; /* its output is for its user alone */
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

/* NULL if the command takes none of that name. */
const struct flag *command_flag(const struct command *command, const char *name);

/* Parses the arguments after the command's name. The store is set unless they name hosts. Exits after --help. */
int command_parse(const struct command *command, char **arguments, struct options **ret_options, GError **error);

/* Parses flags as the remote protocol has them. Each must be one that the command accepts. */
int command_parse_typed(const struct command *command, json_object *typed, struct options **ret_options,
                        GError **error);

void options_free(struct options *options);
DEFINE_AUTOPTR(options, options_free);

/* Whether a flag of the command was given, and its text; NULL for a switch or a repeated flag. */
bool options_have(const struct options *options, const char *name);
const char *options_text(const struct options *options, const char *name);

/* Gives a flag a value as if it had been typed, so that another host gets it too. It takes over `value`. */
int options_set(struct options *options, const char *name, json_object *value, GError **error);

/* Prints what completion needs: the operands with their hints, and then a line for each flag. */
void command_describe(const struct command *command);

/* Runs a query. */
int command_answer(const struct options *options, struct answer *answer, GError **error);

/* Has a daemon write out what it holds, if the request is about the present. The request gets what it could not write.
 */
void command_flush_daemon(struct options *options, struct answer *answer);
