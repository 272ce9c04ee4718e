/* Event names to perf_event_attr. */
#include "fixture.h"
#include "perf/event.h"

static struct perf_event_attr encode(const char *name, uint32_t type, uint64_t config) {
    struct perf_event_attr attr = {0};
    cr_assert_eq(perf_event_encode(name, &attr, NULL), 0, "%s", name);
    cr_assert(attr.type == type && attr.config == config, "%s is %u:%#llx", name, attr.type, attr.config);
    cr_assert_eq(attr.read_format, PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING);
    return attr;
}

Test(perf_event, generic_and_raw_names) {
    encode("cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
    encode("ref-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES);
    encode("page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS);
    encode("r01c2", PERF_TYPE_RAW, 0x1c2);
}

Test(perf_event, libpfm4_names_and_modifiers) {
    struct perf_event_attr attr =
        encode("PERF_COUNT_SW_CONTEXT_SWITCHES", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES);
    cr_assert(!attr.exclude_kernel && !attr.exclude_user && !attr.exclude_guest);
    attr = encode("perf::PERF_COUNT_HW_INSTRUCTIONS:u", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS);
    cr_assert(attr.exclude_kernel && !attr.exclude_user);
    encode("L1-dcache-load-misses", PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_RESULT_MISS << 16);
}

Test(perf_event, an_unknown_name_is_a_usage_error) {
    const char *wrong[] = {"cyclez", "", "r", "rxyz", "r11111111111111111", "cycles:nonsense"};
    for (size_t i = 0; i < G_N_ELEMENTS(wrong); i++) {
        GError *error = NULL;
        struct perf_event_attr attr;
        cr_assert_eq(perf_event_encode(wrong[i], &attr, &error), -ERROR_USAGE, "'%s'", wrong[i]);
        assert_error(&error, "unknown event");
    }
}
