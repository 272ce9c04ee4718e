#include "saved.h"

const char *saved_path(void) {
    return path_join(scratch, "saved.ringside");
}

/* A finding's command names the store. */
static const char *rows_without_path(json_object *answer) {
    g_autoptr(GRegex) flag = g_regex_new("--store '[^']*'", 0, 0, NULL);
    g_autofree char *rows = g_regex_replace_literal(flag, json_text(answer, "rows"), -1, 0, "", 0, NULL);
    return text_of("%s", rows);
}

void expect_same_when_saved(const char *const *in_store, const char *const *in_file) {
    json_object *original = query(in_store);
    const char *folder = store;
    store = saved_path();
    json_object *copy = query(in_file);
    store = folder;
    const char *before = rows_without_path(original), *after = rows_without_path(copy);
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
