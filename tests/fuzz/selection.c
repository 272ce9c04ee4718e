/* What users type as the value of a flag. */
#include "query/request/selection.h"

#include "base/units.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autofree char *text = g_strndup(size ? (const char *)data : "", size);
    static const char *const keys[] = {"cpu", "iteration", "since", "comm", "cgroup", NULL};
    for (const char *const *key = keys; *key; key++) {
        g_autoptr(json_object) flags = json_object_new_object();
        g_autoptr(GError) error = NULL;
        struct selection selection = {0};
        doc_set_string(flags, *key, text);
        if (selection_from_saved(flags, &selection, &error) == 0)
            selection_admits(&selection, &(struct task_info){.comm = (char *)"worker", .cgroups = (char *)"/a/b\n/c"});
        else
            g_assert(error);
        selection_clear(&selection);
    }
    g_auto(GStrv) ends = g_strsplit(text, "\n", 2);
    selection_parse(&(struct selection){.typed = {.since = ends[0], .until = ends[0] ? ends[1] : NULL}}, NULL);
    g_autoptr(idset) set = NULL, again = NULL;
    g_autofree char *list = idset_parse(text, &set, NULL) == 0 ? idset_format(set) : NULL;
    g_assert(!list || (idset_parse(list, &again, NULL) == 0 && again->count == set->count));
    parse_size(text, &(uint64_t){0}, NULL);
    parse_duration(text, &(int64_t){0}, NULL);
    parse_percentage(text, &(double){0}, NULL);
    return 0;
}
