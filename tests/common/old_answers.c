#include "old_answers.h"

#include <math.h>

/* Format 1 was released when ringside's processes and late wake-ups were not noise. What they took is still checked. */
static bool has_new_meaning(json_object *old, const char *key) {
    return (json_member(old, "causes") && g_strv_contains(ARGS("noise_ns", "noise_share", "inside_ns"), key)) ||
           (g_strv_contains(ARGS("ringside", "wake-up"), json_text(old, "kind")) &&
            !g_strv_contains(ARGS("kind", "cpu", "lost_ns"), key));
}

/* A map may have gained keys. */
static void expect_within(const char *place, json_object *old, json_object *now) {
    if (json_object_is_type(old, json_type_object) && json_object_is_type(now, json_type_object)) {
        json_object_object_foreach (old, key, value) {
            cr_expect(json_object_object_get_ex(now, key, NULL), "%s has lost %s", place, key);
            if (!has_new_meaning(old, key))
                expect_within(text_of("%s.%s", place, key), value, json_member(now, key));
        }
    } else if (json_length(old) && json_length(old) == json_length(now)) {
        for (size_t i = 0; i < json_length(old); i++)
            expect_within(text_of("%s[%zu]", place, i), json_item(old, i), json_item(now, i));
    } else if (json_object_is_type(old, json_type_double)) {
        cr_expect(now && fabs(json_object_get_double(now) / json_object_get_double(old) - 1) < 1e-9,
                  "%s was %s, and is %s", place, shown(old), shown(now));
    } else {
        cr_expect(json_object_equal(old, now), "%s was %s, and is %s", place, shown(old), shown(now));
    }
}

size_t expect_old_answers(const char *name, const char *path, bool only_runs) {
    g_auto(GStrv) lines = g_strsplit(read_file(path_join(OLD_STORES, "answers.jsonl")), "\n", -1);
    size_t count = 0;
    store = path;
    for (char **line = lines; **line; line++) {
        json_object *entry = parsed(*line), *arguments = json_member(entry, "arguments");
        g_autofree const char **words = g_new0(const char *, json_length(arguments) + 1);
        for (size_t i = 0; i < json_length(arguments); i++)
            words[i] = json_object_get_string(json_item(arguments, i));
        if (!g_str_equal(json_text(entry, "store"), name) || (only_runs && !g_strv_contains(words, "--run")))
            continue;
        expect_within(text_of("%s, %s: answer", name, shown(arguments)), json_member(entry, "answer"), query(words));
        count++;
    }
    return count;
}
