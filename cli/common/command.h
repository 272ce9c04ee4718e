/* What a command of the CLI is. A new one is one file that defines a `struct command`, and one row in commands.c. */
#pragma once

#include "cli/common/log.h"
#include "query/answer/answer.h"

enum {
    EXIT_USAGE = 2,
    EXIT_GATE = 3,
    EXIT_SOME_HOSTS = 4,
    EXIT_INCONCLUSIVE = 5,
    EXIT_RUN_FAILED = 125
};

enum flag_kind {
    FLAG_SWITCH,
    FLAG_VALUE,
    FLAG_LIST,     /* repeats are joined with commas */
    FLAG_REPEATED, /* becomes a list */
};

struct flag {
    const char *name;
    enum flag_kind kind;
    const char *argument, *help;
    const char *key; /* in the request, if not `name` */
    char letter;     /* of its short form; or 0 */
    bool is_local;   /* with --host, it is for this end */
};

/* What a command that is not a query does with --host. */
enum remote_kind {
    REMOTE_NEVER,
    REMOTE_CONTROL, /* it runs there */
    REMOTE_FILE     /* its `write_file` runs there */
};

struct command {
    const char *name, *summary, *example;
    const char *operands;               /* for --help; NULL if it takes none. They go under "operands" in the request */
    const struct flag *flags;           /* its own, ending with one without a name; may be NULL */
    const struct flag *shared_flags[3]; /* more such lists */
    bool selects;                       /* it takes the selection flags */
    bool names_code;                    /* it takes --debug-dir */

    /* Checks and settles its own flags before anything else, at this end; may be NULL. */
    int (*prepare)(json_object *request, GError **error);

    /* A query has an analysis, and takes the output flags. */
    analysis *analyse;
    void (*print_rows)(const struct answer *answer, json_object *rows); /* for its own text; gets one row of a stream */
    bool shows_all;               /* its rows are not ranked, so text leaves none out */
    const char *const *ranked_by; /* the keys that order the rows of several hosts; NULL to leave them by host */
    int (*exit_status)(const struct answer *answer); /* for a gate; may be NULL */

    /* Any other command has this, which returns an exit status or a negative errno. */
    int (*execute)(json_object *request, GError **error);
    enum remote_kind remote;
    /* For REMOTE_FILE: checks the flags and settles "output"; writes the file, and tells the answer of its quality. */
    int (*prepare_file)(json_object *request, GError **error);
    int (*write_file)(json_object *request, int fd, struct answer *answer, GError **error);
    /* If `prepare_file` set "joins", this makes the one output of the hosts' files. A part has `label`, `role`,
     * `clock_offset_ns`, and either `path` or `failure`. */
    int (*join_files)(json_object *request, json_object *parts, GError **error);
    bool has_private_file; /* its output is for its user alone */
    bool wraps_command;    /* its flags end at the first operand, and its own failures exit with 125 */
};

extern const struct flag output_flags[];

#define NEWER_SOURCE_FLAG \
    { "newer-source", FLAG_SWITCH, NULL, "Show source files even if they are newer than the binary" }

static inline bool command_is_remote(const struct command *command) {
    return command->analyse || command->remote != REMOTE_NEVER;
}

static inline bool request_names_hosts(json_object *request) {
    return doc_get(request, "host") || doc_get(request, "hosts");
}

/* The flag that sets a key of a request; NULL if the command takes none. */
const struct flag *command_flag(const struct command *command, const char *key);

/* Parses the arguments after the command's name into a request, in which "store" is set unless it names hosts. Exits
 * after --help. */
int command_parse(const struct command *command, char **arguments, json_object **ret_request, GError **error);

/* Has a daemon write out what it holds, if the request is about the present. The request gets what it could not write.
 */
void command_flush_daemon(json_object *request, struct answer *answer);
