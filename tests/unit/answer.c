/* What an answer says of its data. */
#include "query/answer/answer.h"

#include "fixture.h"

Test(answer, each_sample_event_is_named_once) {
    g_autoptr(answer) answer = answer_new();
    answer_add_sample_events(answer, NULL);
    cr_expect_null(doc_get(answer->quality, "sample_event"));
    static const char *const added[] = {"cycles:u", "cycles", "cpu-clock, cycles", "cpu/mem-loads,ldlat=30/P",
                                        "cpu/mem-loads,ldlat=30/P"};
    for (size_t i = 0; i < G_N_ELEMENTS(added); i++)
        answer_add_sample_events(answer, added[i]);
    cr_expect_str_eq(doc_string(answer->quality, "sample_event"),
                     "cycles:u, cycles, cpu-clock, cpu/mem-loads,ldlat=30/P");
}
