#include "saved.h"

const char *saved_path(void) {
    return path_join(scratch, "saved.ringside");
}

void expect_same_when_saved(const char *const *in_store, const char *const *in_file) {
    json_object *original = query(in_store);
    const char *folder = store;
    store = saved_path();
    json_object *copy = query(in_file);
    store = folder;
    const char *before = json_text(original, "rows"), *after = json_text(copy, "rows");
    size_t alike = 0;
    while (before[alike] && before[alike] == after[alike])
        alike++;
    size_t shown_from = alike - MIN(alike, 300);
    cr_expect(json_length(json_member(original, "rows")) && before[alike] == after[alike], "%s: %.400s, then %.400s",
              in_store[0], before + shown_from, after + shown_from);
    cr_expect_eq(json_length(gaps_of(copy)), json_length(gaps_of(original)), "%s", shown(json_member(copy, "quality")));
}

void expect_last_run_same_when_saved(const char *const *commands) {
    for (; *commands; commands++)
        expect_same_when_saved(ARGS(*commands, "--run", "last"), ARGS(*commands));
    expect_same_when_saved(ARGS("annotate", "--run", "last", "work"), ARGS("annotate", "work"));
    expect_same_when_saved(ARGS("top", "--run", "last", "--by", "line"), ARGS("top", "--by", "line"));
}
