/* ringside waits. */
#include <inttypes.h>

#include "cli/commands/commands.h"
#include "cli/render/text_output.h"
#include "query/sched/waits_answer.h"

#define WAKER_SHARE_MENTIONED 0.1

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

static void print_waits(const struct answer *answer, json_object *rows) {
    for (size_t i = 0; i < doc_length(rows); i++) {
        json_object *row = doc_at(rows, i);
        g_autofree char *wakers = format_wakers(doc_get(row, "wakers"));
        doc_set_string(row, "woken_by", wakers);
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
                                             {"object", "ON"},
                                             {"woken_by", "WOKEN BY"},
                                             {"function", "FUNCTION"},
                                             {"file", "LINE", COLUMN_SOURCE},
                                             {0}},
                     rows, 0);
    printf("Sleeps and joins come last. Stacks were sampled for %.0f%% of this time; the rest is split in the same "
           "proportions.\n",
           100 * doc_double(answer->quality, "sampled_share"));
}

const struct command waits_command = {
    .name = "waits",
    .summary = "Where threads blocked, on what, and who woke them",
    .example = "ringside waits --run last --comm 'worker*'",
    .selects = true,
    .symbolizes = true,
    .analyse = query_waits,
    .print_rows = print_waits,
    .ranked_by = (const char *const[]){"idle", "-blocked_ns", NULL},
};
