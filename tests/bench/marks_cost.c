/* What the calls of ringside.h take, outside a run and inside one. */
#include "bench.h"

enum {
    ROUNDS = 10
};

static int measure_arm(void *store, unsigned in_run, struct round *round, GError **error) {
    g_autofree char *output = NULL;
    int r = in_run ? ringside_record(store, ARGS(MARKS_PROGRAM), &output, error)
                   : command_run(ARGS(MARKS_PROGRAM), &output, error);
    if (r == 0)
        r = text_find_number(output, "ops ([\\d.]+)", &round->arm[in_run], error);
    return r < 0 ? r : text_find_number(output, "value ([\\d.]+)", &round->arm[2 + in_run], error);
}

static int measure(const struct bench *bench, GError **error) {
    static const char *const works[] = {"`ringside_ops` outside a run", "`ringside_ops` in a run",
                                        "`ringside_value` outside a run", "`ringside_value` in a run"};
    g_autofree char *store = bench_path(bench, "store");
    g_autoptr(GArray) rounds = NULL;
    int r = bench_interleave(bench, ROUNDS, 2, measure_arm, store, &rounds, error);
    if (r != 0)
        return r;
    for (unsigned arm = 0; arm < G_N_ELEMENTS(works); arm++) {
        g_autoptr(GArray) one = rounds_pair(rounds, arm, arm);
        report_add(bench->report,
                   (struct row){works[arm], estimate_format(estimate_from_rounds(one, statistic_first), " ns")});
    }
    report_note(bench->report, "%u rounds of ten million calls from one thread, the loop included.", rounds->len);
    return 0;
}

const struct benchmark marks_cost = {"marks-cost", "time that a call of the header takes", {0}, measure};
