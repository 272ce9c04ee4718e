#include "export/profile_reader.h"

#include "base/units.h"
#include "query/plan/plan_open.h"

/* At one sample rate, the period still differs a little between CPUs. */
#define SAME_RATE_RATIO 1.25

static void add_totals(void *context, const struct stack_totals *totals) {
    struct profile_reader *reader = context;
    int64_t each_ns = totals->weight_ns / totals->samples;
    reader->shortest_ns = reader->samples ? MIN(reader->shortest_ns, each_ns) : each_ns;
    reader->longest_ns = MAX(reader->longest_ns, each_ns);
    reader->samples += totals->samples;
    reader->weight_ns += totals->weight_ns;
    reader->visit(reader->context, totals);
}

int profile_reader_open(struct profile_reader *reader, const struct request *request, unsigned by,
                        enum symbolize_level level, struct answer *answer, GError **error) {
    struct request measured = *request;
    measured.omits_warmup = true;
    int r = plan_open_with_rollups(&measured, RING_BIT(RING_SAMPLES), rollup_needs_of_profile(by), answer,
                                   &reader->plan, error);
    return r ?: symbolizer_new(request, level, reader->plan->store, answer, &reader->symbolizer, error);
}

void profile_reader_read(struct profile_reader *reader, stack_visitor *visit, void *context) {
    struct answer *answer = reader->plan->answer;
    reader->visit = visit;
    reader->context = context;
    stack_aggregate(reader->plan, reader->symbolizer, add_totals, reader);
    plan_finish(reader->plan);
    doc_set_int(answer->quality, "samples", reader->samples);
    if (!reader->samples)
        answer_note(answer, "the selection has no samples");
}

void profile_reader_clear(struct profile_reader *reader) {
    g_clear_pointer(&reader->symbolizer, symbolizer_free);
    g_clear_pointer(&reader->plan, query_plan_free);
}

void profile_reader_note_rates(const struct profile_reader *reader, const char *remedy) {
    g_autofree char *shortest = format_duration(reader->shortest_ns), *longest = format_duration(reader->longest_ns);
    if ((double)reader->longest_ns > SAME_RATE_RATIO * (double)reader->shortest_ns)
        answer_note(reader->plan->answer,
                    "a sample stands for anything from %s to %s here, so counts are not in proportion to time; %s",
                    shortest, longest, remedy);
}
