#include "perf/hybrid_pmu.h"

#include "base/fd.h"
#include "base/units.h"

static void clear_kind(void *kind) {
    idset_free(((struct core_type *)kind)->cpus);
}

GArray *core_types_list(void) {
    GArray *kinds = g_array_new(FALSE, FALSE, sizeof(struct core_type));
    g_array_set_clear_func(kinds, clear_kind);
    g_autoptr(GPtrArray) pmus = fd_list_folder(-1, PMU_DEVICES);
    for (unsigned i = 0; pmus && i < pmus->len; i++) {
        g_autofree char *list = file_read_text(PMU_DEVICES "/%s/cpus", (const char *)pmus->pdata[i]);
        g_autofree char *text = list ? file_read_text(PMU_DEVICES "/%s/type", (const char *)pmus->pdata[i]) : NULL;
        struct idset *cpus = NULL;
        uint64_t type = 0;
        if (text && parse_number(text, 0, UINT32_MAX, &type, NULL) == 0 && idset_parse(list, &cpus, NULL) == 0)
            g_array_append_vals(kinds, &(struct core_type){(uint32_t)type, cpus}, 1);
    }
    if (kinds->len < 2)
        g_array_append_vals(g_array_set_size(kinds, 0), &(struct core_type){0, idset_read_cpus("online")}, 1);
    return kinds;
}

const struct core_type *core_types_find(const GArray *kinds, uint32_t cpu) {
    for (unsigned i = 0; i < kinds->len; i++)
        if (idset_contains(g_array_index(kinds, struct core_type, i).cpus, cpu))
            return &g_array_index(kinds, struct core_type, i);
    return NULL;
}
