/* ringside mark. */
#include <math.h>

#include "base/error.h"
#include "base/fd.h"
#include "cli/commands/commands.h"
#include "query/answer/request.h"
#include "wire/control.h"
#include "wire/marks_shm.h"

#define OPS_MAX (UINT64_C(1) << 52)
enum {
    REPLY_WAIT_MS = 5000
};

static int parse_mark(json_object *request, json_object *mark, GError **error) {
    json_object *operands = doc_get(request, "operands");
    const char *name = json_object_get_string(doc_at(operands, 0)), *typed = doc_string(request, "value");
    if (doc_length(operands) != 1 || !name || (typed && !*name))
        return error_set(error, ERROR_USAGE, "give one name for the mark; as in 'ringside mark load'");
    if (strlen(name) >= RINGSIDE_NAME_SIZE_)
        return error_set(error, ERROR_USAGE, "a mark's name has at most %u bytes", RINGSIDE_NAME_SIZE_ - 1);
    if (typed && doc_get(request, "ops"))
        return error_set(error, ERROR_USAGE, "--ops is for a phase, and --value does not start one");
    char *end = NULL;
    double value = typed ? g_ascii_strtod(typed, &end) : 0;
    if (typed && (end == typed || *end || !isfinite(value)))
        return error_set(error, ERROR_USAGE, "--value: '%s' is not a number", typed);
    uint64_t ops = 0;
    int r = request_number(request, "ops", 0, OPS_MAX, &ops, error);
    doc_set_string(mark, "name", name);
    if (typed)
        doc_set_double(mark, "value", value);
    else
        doc_set_int(mark, "ops", (int64_t)ops);
    return r;
}

static int put_mark(json_object *request, GError **error) {
    g_autoptr(json_object) mark = control_request("mark");
    int r = parse_mark(request, mark, error);
    if (r != 0)
        return r;
    const char *wanted = doc_string(request, "run"), *own = g_getenv("RINGSIDE_RUN");
    if (wanted && g_strcmp0(wanted, own) != 0) {
        doc_set_string(mark, "run", wanted);
        auto_fd int fd = control_connect(doc_string(request, "store"), error);
        return fd < 0 ? fd : control_call(fd, mark, REPLY_WAIT_MS, NULL, error);
    }
    struct ringside_page_ *page = ringside_attach_();
    if (page)
        marks_shm_apply(page, mark);
    else if (own && *own)
        log_message("this mark is lost: run %s has ended, or its recorder is another user's or out of sight", own);
    return 0;
}

const struct command mark_command = {
    .name = "mark",
    .summary = "Start a phase of the current run, or add a measurement to it",
    .example = "ringside mark load --ops 1000; ringside mark reply-bytes --value 512",
    .operands = "NAME",
    .flags = (const struct flag[]){{"ops", FLAG_VALUE, "N", "How many operations the phase does"},
                                   {"value", FLAG_VALUE, "X", "Add this to the series NAME, and start no phase"},
                                   {"run", FLAG_VALUE, "NAME|ID|last",
                                    "A run that 'start' began (default: the one that this process is in)"},
                                   {0}},
    .execute = put_mark,
    .remote = REMOTE_CONTROL,
};
