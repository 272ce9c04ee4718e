/* ringside events. */
#include <inttypes.h>

#include "base/clock.h"
#include "cli/commands/commands.h"
#include "cli/render/text_layout.h"
#include "cli/render/text_output.h"
#include "query/inspect/events.h"

static void print_event(const struct answer *answer, json_object *row) {
    (void)answer;
    static const char *const in_front[] = {"time_ns", "cpu",       "type", "tid",  "pid", "comm",
                                           "stack",   "next_idle", "host", "role", NULL};
    g_autoptr(GString) details = g_string_new(NULL);
    json_object_object_foreach (row, key, value) {
        if (!value || g_strv_contains(in_front, key))
            continue;
        bool is_time = g_str_has_suffix(key, "_ns");
        g_autofree char *text = text_value(value, is_time ? COLUMN_DURATION : COLUMN_TEXT);
        g_string_append_printf(details, " %.*s=%s", (int)(strlen(key) - (is_time ? strlen("_ns") : 0)), key, text);
    }
    if (doc_get(row, "function"))
        text_layout_learn_names(row);
    g_autofree char *tid = text_value(doc_get(row, "tid"), COLUMN_ID);
    text_print_line(false, "%s%s%4" PRId64 ".%09" PRId64 " cpu%-3" PRId64 " %-7s %7s %-15s%s%s",
                    doc_string(row, "host") ?: "", doc_get(row, "host") ? " " : "", doc_int(row, "time_ns") / NS_PER_S,
                    doc_int(row, "time_ns") % NS_PER_S, doc_int(row, "cpu"), doc_string(row, "type"), tid,
                    doc_string(row, "comm") ?: "-", details->str, doc_bool(row, "next_idle") ? " next=idle" : "");
}

const struct command events_command = {
    .name = "events",
    .summary = "Raw records in time order; JSON Lines with --json",
    .example = "ringside events --run last --type switch,wakeup --json",
    .flags = (const struct flag[]){{"type", CHOICES(request.events.types), "TYPES",
                                    "Any of sample, switch, wakeup, migrate, fork, exec, exit and lost",
                                    OF({"sample", 1 << EVENT_SAMPLE}, {"switch", 1 << EVENT_SWITCH},
                                       {"wakeup", 1 << EVENT_WAKEUP}, {"migrate", 1 << EVENT_MIGRATE},
                                       {"lost", 1 << EVENT_LOST}, {"fork", 1 << EVENT_FORK}, {"exec", 1 << EVENT_EXEC},
                                       {"exit", 1 << EVENT_EXIT})},
                                   {0}},
    .selects = true,
    .symbolizes = true,
    .analyse = query_events,
    .print_rows = print_event,
};
