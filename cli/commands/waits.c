/* ringside waits. */
#include <inttypes.h>

#include "base/units.h"
#include "cli/commands/commands.h"
#include "cli/render/text_output.h"
#include "query/sched/offcpu_stacks.h"
#include "query/sched/waits_answer.h"

#define WAKER_SHARE_MENTIONED 0.1
#define DEVICE_BYTES_MENTIONED (4 * MIB)

enum {
    LONGEST_SHOWN = 5
};

static char *format_wakers(json_object *wakers) {
    GString *text = g_string_new(NULL);
    for (size_t i = 0;
         i < doc_length(wakers) && (i == 0 || doc_double(doc_at(wakers, i), "share") >= WAKER_SHARE_MENTIONED); i++) {
        json_object *waker = doc_at(wakers, i);
        g_string_append(text, i ? ", " : "");
        if (doc_get(waker, "tid"))
            g_string_append_printf(text, "%s[%" PRId64 "]", doc_string(waker, "comm") ?: "", doc_int(waker, "tid"));
        else if (doc_string(waker, "comm"))
            g_string_append(text, doc_string(waker, "comm"));
        else
            g_string_append(text, doc_is(waker, "kind", "none") ? "not seen" : doc_string(waker, "kind"));
        g_string_append_printf(text, " %.0f%%", 100 * doc_double(waker, "share"));
    }
    return g_string_free(text, FALSE);
}

static void name_device(json_object *row) {
    g_autofree char *text = doc_get(row, "operation")
                                ? g_strconcat(doc_string(row, "operation"), doc_string(row, "device") ? " on " : NULL,
                                              doc_string(row, "device"), NULL)
                                : NULL;
    if (text)
        doc_set_string(row, "object", text);
}

static void print_device_users(json_object *rows) {
    for (size_t i = 0; i < doc_length(rows); i++) {
        json_object *row = doc_at(rows, i), *user = doc_at(doc_get(row, "device_users"), 0);
        g_autofree char *size = format_size((uint64_t)doc_int(user, "bytes"));
        if (!user || doc_int(user, "bytes") < (int64_t)DEVICE_BYTES_MENTIONED)
            continue;
        text_print_line(false, "Meanwhile %s[%" PRId64 "] moved %s on %s.", doc_string(user, "comm") ?: "",
                        doc_int(user, "pid"), size, doc_string(row, "device") ?: "");
        return;
    }
}

/* Those of locks and devices come first, since an idle thread's wait for work may be longer. */
static void print_longest(json_object *rows) {
    g_autoptr(json_object) all = json_object_new_array();
    for (size_t i = 0; i < doc_length(rows); i++) {
        json_object *row = doc_at(rows, i), *longest = doc_get(row, "longest");
        for (size_t j = 0; !doc_bool(row, "idle") && j < doc_length(longest) &&
                           doc_int(doc_at(longest, j), "duration_ns") >= LONG_WAIT_NS;
             j++) {
            doc_set_bool(doc_at(longest, j), "is_first", doc_bool(row, "lock") || doc_get(row, "operation"));
            DOC_SHARE(doc_at(longest, j), row, "function", "lock");
            json_object_array_add(all, json_object_get(doc_at(longest, j)));
        }
    }
    ROWS_SORT(all, "-is_first", "-duration_ns");
    for (size_t i = 0; i < MIN(doc_length(all), LONGEST_SHOWN); i++) {
        json_object *wait = doc_at(all, i);
        g_autofree char *length = format_duration(doc_int(wait, "duration_ns")),
                        *start = format_duration(doc_int(wait, "time_ns"));
        if (!i)
            text_print_line(true, "Longest waits:");
        text_print_line(false, "  %s at +%s: %s[%" PRId64 "] waited in %s%s%s%s", length, start,
                        doc_string(wait, "comm") ?: "", doc_int(wait, "tid"), doc_string(wait, "function"),
                        doc_bool(wait, "lock") ? " for a lock" : "", doc_string(wait, "chain_text") ? " " : "",
                        doc_string(wait, "chain_text") ?: "");
    }
}

static void print_waits(const struct answer *answer, json_object *rows) {
    for (size_t i = 0; i < doc_length(rows); i++) {
        json_object *row = doc_at(rows, i);
        g_autofree char *wakers = format_wakers(doc_get(row, "wakers"));
        doc_set_string(row, "woken_by", wakers);
        name_device(row);
        if (!doc_get(row, "function"))
            doc_set_string(row, "function", "(no stack was sampled)");
    }
    if (!doc_length(rows)) {
        puts(doc_length(doc_get(answer->quality, "gaps")) ? "No wait was recorded." : "No thread blocked.");
        return;
    }
    text_print_table((const struct column[]){{"share", "SHARE", COLUMN_SHARE},
                                             {"blocked_ns", "BLOCKED", COLUMN_DURATION},
                                             {"count", "WAITS", COLUMN_COUNT},
                                             {"max_ns", "MAX", COLUMN_DURATION},
                                             {"function", "FUNCTION", COLUMN_FUNCTION},
                                             {"file", "LINE", COLUMN_SOURCE},
                                             {"object", "ON"},
                                             {"woken_by", "WOKEN BY"},
                                             {0}},
                     rows, 0);
    print_device_users(rows);
    print_longest(rows);
    text_print_line(
        false,
        "Sleeps and joins come last. Stacks were sampled for %.0f%% of this time; the rest is split in the same "
        "proportions.",
        100 * doc_double(answer->quality, "sampled_share"));
}

const struct command waits_command = {
    .name = "waits",
    .summary = "Where threads blocked, on what, and who woke them",
    .example = "ringside waits --run last --comm 'worker*'",
    .selects = true,
    .omits_warmup = true,
    .symbolizes = true,
    .analyse = query_waits,
    .print_rows = print_waits,
    .notes_follow_rows = true,
    .ranked_by = (const char *const[]){"idle", "-blocked_ns", NULL},
};
