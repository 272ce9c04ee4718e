#include "perf/hybrid_pmu.h"

#include "base/fd.h"
#include "base/units.h"

bool pmu_read_type(const char *folder, uint32_t *ret_type) {
    g_autofree char *text = file_read_text("%s/type", folder);
    uint64_t type = 0;
    if (!text || parse_number(text, 0, UINT32_MAX, &type, NULL) < 0)
        return false;
    *ret_type = (uint32_t)type;
    return true;
}

static void clear_core_type(void *core_type) {
    idset_free(((struct core_type *)core_type)->cpus);
}

GArray *core_types_list(void) {
    GArray *types = g_array_new(FALSE, FALSE, sizeof(struct core_type));
    g_array_set_clear_func(types, clear_core_type);
    g_autoptr(GPtrArray) pmus = fd_list_folder(-1, PMU_DEVICES);
    for (unsigned i = 0; pmus && i < pmus->len; i++) {
        g_autofree char *pmu = g_build_filename(PMU_DEVICES, pmus->pdata[i], NULL);
        g_autofree char *list = file_read_text("%s/cpus", pmu);
        struct core_type type = {0};
        if (list && pmu_read_type(pmu, &type.pmu_type) && idset_parse(list, &type.cpus, NULL) == 0)
            g_array_append_val(types, type);
    }
    if (types->len < 2)
        g_array_append_vals(g_array_set_size(types, 0), &(struct core_type){0, idset_read_cpus("online")}, 1);
    return types;
}

const struct core_type *core_types_find(const GArray *types, uint32_t cpu) {
    for (unsigned i = 0; i < types->len; i++)
        if (idset_contains(g_array_index(types, struct core_type, i).cpus, cpu))
            return &g_array_index(types, struct core_type, i);
    return NULL;
}
