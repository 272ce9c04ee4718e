/* The stores that earlier releases wrote, in tests/stores, still give their answers. */
#include "common/old_answers.h"

SUITE(old_stores);

Test(old_stores, give_their_answers) {
    for (const char *const *name = ARGS("recorded", "saved.ringside", "simulated"); *name; name++) {
        cr_expect_gt(expect_old_answers(*name, path_join(OLD_STORES, *name), false), 0);
        cr_expect_str_neq(json_text(QUERY("check"), "verdict"), "damaged");
    }
}
