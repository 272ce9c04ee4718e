#include "export/profile_reader.h"

#include "base/units.h"
#include "query/plan/plan_open.h"

/* The periods of one rate differ a little between cores. */
#define SAME_RATE_RATIO 1.25

static void add_tally(void *context, const struct stack_tally *tally) {
    struct sampling *sampling = context;
    int64_t each_ns = tally->weight_ns / tally->samples;
    sampling->shortest_ns = sampling->samples ? MIN(sampling->shortest_ns, each_ns) : each_ns;
    sampling->longest_ns = MAX(sampling->longest_ns, each_ns);
    sampling->samples += tally->samples;
    sampling->weight_ns += tally->weight_ns;
    sampling->visit(sampling->context, tally);
}

int sampling_open(struct sampling *sampling, json_object *request, enum naming naming, struct answer *answer,
                  GError **error) {
    int r = scope_open(request, RING_BIT(RING_SAMPLES), answer, &sampling->scope, error);
    return r ?: namer_new(request, naming, sampling->scope->store, answer, &sampling->namer, error);
}

void sampling_read(struct sampling *sampling, tally_visitor *visit, void *context) {
    struct answer *answer = sampling->scope->answer;
    sampling->visit = visit;
    sampling->context = context;
    profile_read(sampling->scope, sampling->namer, add_tally, sampling);
    scope_finish(sampling->scope);
    doc_set_int(answer->quality, "samples", sampling->samples);
    if (!sampling->samples)
        answer_note(answer, "the selection has no samples");
}

void sampling_clear(struct sampling *sampling) {
    g_clear_pointer(&sampling->namer, namer_free);
    g_clear_pointer(&sampling->scope, scope_free);
}

void sampling_note_rates(const struct sampling *sampling, const char *remedy) {
    g_autofree char *shortest = format_duration(sampling->shortest_ns),
                    *longest = format_duration(sampling->longest_ns);
    if ((double)sampling->longest_ns > SAME_RATE_RATIO * (double)sampling->shortest_ns)
        answer_note(sampling->scope->answer,
                    "a sample stands for anything from %s to %s here, so counts are not in proportion to time; %s",
                    shortest, longest, remedy);
}
