/* The stores that earlier releases wrote, in tests/stores, still give their answers. */
#include "common/old_answers.h"

SUITE(old_stores);

Test(old_stores, give_their_answers) {
    for (const char *const *name = ARGS("recorded", "saved.ringside", "simulated"); *name; name++) {
        cr_expect_gt(expect_old_answers(*name, path_join(OLD_STORES, *name), false), 0);
        cr_expect_str_neq(json_text(QUERY("check"), "verdict"), "damaged");
    }
}

Test(old_stores, summaries_and_rollups_give_the_answers_of_their_raw_data) {
    const char *const *const questions[] = {ARGS("top", "--run", "1", "--by", "line"), ARGS("sched", "--run", "1"),
                                            ARGS("stat", "--run", "2"), ARGS("explain", "--run", "2")};
    const char *raw = path_join(OLD_STORES, "recorded"), *compacted = path_join(OLD_STORES, "compacted");
    for (size_t i = 0; i < G_N_ELEMENTS(questions); i++) {
        store = raw;
        json_object *rows = json_member(query(questions[i]), "rows");
        store = compacted;
        cr_expect_gt(json_length(rows), 0);
        cr_expect_str_eq(shown(json_member(query(questions[i]), "rows")), shown(rows));
    }
    int64_t samples = json_sum(ROWS("top"), "samples");
    store = raw;
    expect_int(samples, json_sum(ROWS("top"), "samples"));
}
