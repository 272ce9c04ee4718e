#include "trend/renamed_functions.h"

#include <math.h>

#include "base/text.h"

#define SAME_TIME_SHARE 0.1
enum {
    SAMPLES_MIN = 10, /* a function with fewer in a run may be missing from the next by chance */
    RENAMES_LISTED = 3
};

/* The runs in which a function took time, and how much it took in the first and last few. */
struct presence {
    unsigned first, last;
    unsigned next; /* the first run after `last` that has functions; else the number of runs */
    double first_ns, last_ns;
};

static double median_from(const struct series *series, unsigned start, int direction) {
    double values[LEVEL_RUNS_MIN];
    unsigned count = 0;
    for (unsigned i = start; i < series->count && count < LEVEL_RUNS_MIN; i += (unsigned)direction)
        if (!isnan(series->values[i]))
            values[count++] = series->values[i];
    return median_of_values(values, count);
}

static struct presence presence_of(const struct series *series) {
    struct presence presence = {series->count};
    for (unsigned i = 0; i < series->count; i++) {
        if (series->values[i] > 0) {
            presence.first = MIN(presence.first, i);
            presence.last = i;
        }
    }
    for (presence.next = presence.last + 1; presence.next < series->count && isnan(series->values[presence.next]);)
        presence.next++;
    presence.first_ns = median_from(series, presence.first, 1);
    presence.last_ns = median_from(series, presence.last, -1);
    return presence;
}

/* The index of the function that takes over from the one at `old`; else their number. */
static unsigned find_successor(const GPtrArray *functions, const struct presence *presences, unsigned old) {
    unsigned best = functions->len;
    double least = SAME_TIME_SHARE;
    if (presences[old].last_ns < SAMPLES_MIN * ((const struct series *)functions->pdata[old])->resolution)
        return best;
    for (unsigned i = 0; i < functions->len; i++) {
        if (presences[i].first != presences[old].next ||
            g_strcmp0(((const struct series *)functions->pdata[i])->benchmark,
                      ((const struct series *)functions->pdata[old])->benchmark) != 0)
            continue;
        double difference = fabs(presences[i].first_ns / presences[old].last_ns - 1);
        if (difference < least) {
            least = difference;
            best = i;
        }
    }
    return best;
}

void renamed_functions_join(struct history *history, struct answer *answer) {
    GPtrArray *functions = history->functions;
    g_autofree struct presence *presences = g_new0(struct presence, functions->len + 1);
    g_autoptr(GPtrArray) renames = g_ptr_array_new_with_free_func(g_free);
    for (unsigned i = 0; i < functions->len; i++)
        presences[i] = presence_of(functions->pdata[i]);
    for (unsigned i = functions->len; i-- > 0;) {
        unsigned successor = find_successor(functions, presences, i);
        if (successor == functions->len)
            continue;
        struct series *old = functions->pdata[i], *new = functions->pdata[successor];
        g_ptr_array_add(
            renames, g_strdup_printf("%s to %s in run %u", old->name, new->name, history->runs[presences[i].next].id));
        memcpy(new->values, old->values, presences[i].next * sizeof *old->values);
        presences[successor] = presence_of(new);
        presences[i] = presences[functions->len - 1];
        g_ptr_array_remove_index_fast(functions, i);
    }
    g_autofree char *list = text_join_some(renames, RENAMES_LISTED);
    if (renames->len)
        answer_note(answer, "functions that took over another's time count as renamed: %s", list);
}
