#include "query/plan/sample_events.h"

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

enum {
    EVENTS_LISTED = 8
};

static json_object *recorded_events(const struct query_plan *plan) {
    return plan->run ? doc_get(doc_get(plan->run->doc, "import"), "events") : NULL;
}

static const char *name_at(json_object *events, size_t index) {
    return doc_string(doc_at(events, index), "event") ?: "";
}

/* On a processor with two kinds of core, one event is recorded as cpu_core/NAME/ and cpu_atom/NAME/. */
static const char *without_core_type(const char *name) {
    return g_str_has_prefix(name, "cpu_") && strchr(name, '/') ? strchr(name, '/') + 1 : name;
}

static bool starts_with_word(const char *name, const char *word) {
    return g_str_has_prefix(name, word) && strchr(":/;", name[strlen(word)]);
}

/* Compares event names, ignoring modifiers, terms and the PMU's name. */
static bool name_matches(const char *name, const char *typed) {
    return starts_with_word(name, typed) || (strchr(name, '/') && starts_with_word(strchr(name, '/') + 1, typed));
}

/* Lower is closer to CPU time. */
static int rank_of(json_object *event) {
    const char *name = doc_string(event, "event") ?: "";
    return doc_bool(event, "clock") || name_matches(name, "cpu-clock") || name_matches(name, "task-clock") ? 0
           : name_matches(name, "cycles") || name_matches(name, "cpu-cycles")                              ? 1
           : !g_regex_match_simple("^\\w+:\\w{5}", name, G_REGEX_RAW, 0)                                   ? 2
                                                                                                           : 3;
}

/* The event that matches `typed`, or without it the best ranked; NULL if there is none. */
static const char *find_event(json_object *events, const char *typed) {
    const char *best = NULL;
    int best_rank = INT_MAX;
    for (size_t i = 0; i < doc_length(events); i++) {
        const char *name = name_at(events, i);
        if (typed && g_str_equal(name, typed))
            return name;
        if (typed ? !best && name_matches(name, typed) : rank_of(doc_at(events, i)) < best_rank) {
            best = name;
            best_rank = rank_of(doc_at(events, i));
        }
    }
    return best;
}

static char *list_others(const struct query_plan *plan) {
    g_autoptr(GPtrArray) others = g_ptr_array_new();
    json_object *events = recorded_events(plan);
    for (size_t i = 0; i < doc_length(events); i++)
        if (!plan->events || !g_strv_contains((const char *const *)plan->events, name_at(events, i)))
            g_ptr_array_add(others, (char *)name_at(events, i));
    return others->len ? text_join_some(others, EVENTS_LISTED) : NULL;
}

int sample_events_choose(struct query_plan *plan, GError **error) {
    json_object *events = recorded_events(plan);
    const char *typed = plan->selection.event, *chosen = find_event(events, typed);
    g_autofree char *all = list_others(plan);
    if (typed && !chosen)
        return all ? error_set(error, ESRCH, "the import has no samples of '%s'; its events are: %s", typed, all)
                   : error_set(error, ERROR_USAGE,
                               "--event chooses among the events of an import; name one with --run");
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (size_t i = 0; chosen && i < doc_length(events); i++)
        if (g_str_equal(name_at(events, i), chosen) ||
            (g_strcmp0(typed, chosen) != 0 &&
             g_str_equal(without_core_type(name_at(events, i)), without_core_type(chosen))))
            g_strv_builder_add(names, name_at(events, i));
    plan->events = chosen ? g_strv_builder_end(names) : NULL;
    return 0;
}

void sample_events_note(const struct query_plan *plan) {
    json_object *events = recorded_events(plan);
    for (size_t i = 0; plan->events && i < doc_length(events); i++) {
        g_autofree char *interval = format_duration(doc_int(doc_at(events, i), "estimated_ns"));
        if (doc_get(doc_at(events, i), "estimated_ns") &&
            g_strv_contains((const char *const *)plan->events, name_at(events, i)))
            answer_note(plan->answer, "times are estimates: a sample of %s is taken to stand for %s",
                        name_at(events, i), interval);
    }
    g_autofree char *others = list_others(plan);
    if (others && plan->events && !plan->selection.event)
        answer_note(plan->answer, "these are the samples of %s; --event selects another: %s", plan->events[0], others);
}
