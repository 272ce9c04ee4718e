#include "query/answer/quality_text.h"

#include <inttypes.h>

#include "base/idset.h"
#include "base/text.h"
#include "base/units.h"
#include "query/answer/subject_notes.h"

#define UNRECORDED "%zu intervals of this window were not recorded; --json lists them"

G_GNUC_PRINTF(2, 3) static void add(GPtrArray *lines, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_ptr_array_add(lines, text_printable_vformat(format, arguments));
    va_end(arguments);
}

char *quality_text_of_gap(json_object *gap) {
    g_autoptr(idset) ids = idset_new();
    for (size_t i = 0; i < doc_length(doc_get(gap, "cpus")); i++)
        idset_add(ids, (uint32_t)json_object_get_int64(doc_at(doc_get(gap, "cpus"), i)));
    g_autofree char *length = format_duration(doc_int(gap, "duration_ns")),
                    *start = format_duration(doc_int(gap, "time_ns")), *cpus = idset_format_briefly(ids);
    const char *origin = doc_string(gap, "side") ?: doc_string(gap, "host");
    g_autofree char *what = doc_int(gap, "parts") > 1
                                ? g_strdup_printf("%" PRId64 " gaps of %s in all from", doc_int(gap, "parts"), length)
                                : g_strdup_printf("a gap of %s at", length);
    return g_strdup_printf("%s%s%s +%s in the %s of CPU %s: %s", origin ?: "", origin ? ": " : "", what, start,
                           doc_is(gap, "ring", "sched") ? "scheduler records" : doc_string(gap, "ring"), cpus,
                           doc_string(gap, "reason"));
}

/* One line for each reason, with its longest gap. */
static void add_gap_summary(GPtrArray *lines, json_object *gaps) {
    g_autoptr(json_object) longest = json_object_new_object();
    for (size_t i = 0; i < doc_length(gaps); i++) {
        json_object *gap = doc_at(gaps, i);
        const char *reason = doc_string(gap, "reason") ?: "";
        if (!doc_get(longest, reason) || doc_int(gap, "duration_ns") > doc_int(doc_get(longest, reason), "duration_ns"))
            doc_set(longest, reason, json_object_get(gap));
    }
    json_object_object_foreach (longest, reason, gap) {
        size_t count = 0;
        for (size_t i = 0; i < doc_length(gaps); i++)
            count += doc_is(doc_at(gaps, i), "reason", reason);
        g_autofree char *text = quality_text_of_gap(gap);
        if (count <= 1)
            add(lines, "%s", text);
        else if (count > 2 && g_str_equal(reason, "not recorded"))
            add(lines, UNRECORDED, count);
        else
            add(lines, "%s; --json lists %zu more", text, count - 1);
    }
}

/* Time in which no daemon ran is not a loss, so more than two such gaps are summarized in one line. */
static void add_gaps(GPtrArray *lines, json_object *gaps, size_t gaps_shown) {
    size_t losses = 0, unrecorded = 0;
    for (size_t i = 0; i < doc_length(gaps); i++)
        unrecorded += doc_is(doc_at(gaps, i), "reason", "not recorded");
    for (size_t i = 0; i < doc_length(gaps); i++) {
        if ((unrecorded > 2 && doc_is(doc_at(gaps, i), "reason", "not recorded")) || ++losses > gaps_shown)
            continue;
        g_autofree char *text = quality_text_of_gap(doc_at(gaps, i));
        add(lines, "%s", text);
    }
    if (losses > gaps_shown)
        add(lines, "%zu more gaps; --json lists them", losses - gaps_shown);
    if (unrecorded > 2)
        add(lines, UNRECORDED, unrecorded);
}

/* A comparison has the notes of both its runs. */
static void merge_sides(GPtrArray *notes) {
    for (unsigned i = 0, twin = 0; i < notes->len; i++) {
        const char *text = g_str_has_prefix(notes->pdata[i], "base: ") ? strchr(notes->pdata[i], ':') : NULL;
        g_autofree char *other = text ? g_strconcat("candidate", text, NULL) : NULL, *replaced = NULL;
        if (!other || !g_ptr_array_find_with_equal_func(notes, other, g_str_equal, &twin))
            continue;
        replaced = notes->pdata[i];
        notes->pdata[i] = g_strconcat("both runs", text, NULL);
        g_ptr_array_remove_index(notes, twin);
        i -= twin < i;
    }
}

GPtrArray *quality_text_lines_with_gaps(json_object *quality, size_t gaps_shown) {
    static const char *const counts[][2] = {
        {"lost_events", "lost events, for which the figures are too low"},
        {"truncated_stacks", "stacks cut short, for which callers' totals are too low"},
        {"unresolved_frames", "frames without a name"}};
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++) {
        g_autofree char *count = format_count(doc_int(quality, counts[i][0]));
        if (doc_int(quality, counts[i][0]))
            add(lines, "%s: %s", counts[i][1], count);
    }
    g_autofree char *unseen = format_duration(doc_int(quality, "unseen_ns"));
    if (doc_int(quality, "unseen_switches"))
        add(lines, "switches that the kernel did not report: %" PRId64 "; %s around them is in no task's running time",
            doc_int(quality, "unseen_switches"), unseen);
    if (gaps_shown)
        add_gaps(lines, doc_get(quality, "gaps"), gaps_shown);
    else
        add_gap_summary(lines, doc_get(quality, "gaps"));
    g_autoptr(GPtrArray) notes = subject_notes_merge(doc_get(quality, "notes"));
    merge_sides(notes);
    for (unsigned i = 0; i < notes->len; i++)
        add(lines, "%s", (const char *)notes->pdata[i]);
    return lines;
}

GPtrArray *quality_text_lines(json_object *quality) {
    return quality_text_lines_with_gaps(quality, 0);
}
