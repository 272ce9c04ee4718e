/* ringside mark. */
#include <math.h>

#include "base/error.h"
#include "base/fd.h"
#include "cli/commands/commands.h"
#include "wire/control.h"
#include "wire/marks_shm.h"

#define OPS_MAX (UINT64_C(1) << 52)
enum {
    REPLY_WAIT_MS = 5000
};

static int parse_mark(const struct options *options, json_object *mark, GError **error) {
    const char *name = options->operands[0], *text = options->mark.value;
    if (options->operand_count != 1 || (text && !*name))
        return error_set(error, ERROR_USAGE, "give one name for the mark; as in 'ringside mark load'");
    if (strlen(name) >= RINGSIDE_NAME_SIZE_)
        return error_set(error, ERROR_USAGE, "a mark's name has at most %u bytes", RINGSIDE_NAME_SIZE_ - 1);
    if (text && options_have(options, "ops"))
        return error_set(error, ERROR_USAGE, "--ops is for a phase, and --value does not start one");
    char *end = NULL;
    double value = text ? g_ascii_strtod(text, &end) : 0;
    if (text && (end == text || *end || !isfinite(value)))
        return error_set(error, ERROR_USAGE, "--value: '%s' is not a number", text);
    doc_set_string(mark, "name", name);
    if (text)
        doc_set_double(mark, "value", value);
    else
        doc_set_int(mark, "ops", (int64_t)options->mark.ops);
    return 0;
}

static int put_mark(struct options *options, GError **error) {
    g_autoptr(json_object) mark = control_request("mark");
    int r = parse_mark(options, mark, error);
    if (r != 0)
        return r;
    const char *wanted = options->request.selection.run, *current_run = g_getenv("RINGSIDE_RUN");
    if (wanted && g_strcmp0(wanted, current_run) != 0) {
        doc_set_string(mark, "run", wanted);
        auto_fd int fd = control_connect(options->request.store, error);
        return fd < 0 ? fd : control_call(fd, mark, REPLY_WAIT_MS, NULL, error);
    }
    struct ringside_page_ *page = ringside_attach_();
    if (page)
        marks_shm_apply(page, mark);
    else if (current_run && *current_run)
        log_message(
            "this mark is lost: run %s has ended, or its 'ringside run' is another user's or not visible from here",
            current_run);
    return 0;
}

static int check_remote_mark(struct options *options, GError **error) {
    return options->request.selection.run ? 0 : error_set(error, ERROR_USAGE, "a mark on another host needs --run");
}

const struct command mark_command = {
    .name = "mark",
    .summary = "Start a phase of the current run, or add a measurement to it",
    .example = "ringside mark load --ops 1000; ringside mark reply-bytes --value 512",
    .operands = "NAME",
    .flags =
        (const struct flag[]){{"ops", NUMBER(mark.ops), "N", "How many operations the phase does", .max = OPS_MAX},
                              {"value", TEXT(mark.value), "X", "Add this to the series NAME, and start no phase"},
                              {"run", TEXT(request.selection.run), "NAME|ID|last",
                               "A run that 'start' began (default: the one that this process is in)", .hint = HINT_RUN},
                              {0}},
    .execute = put_mark,
    .remote = REMOTE_CONTROL,
    .prepare_remote = check_remote_mark,
};
