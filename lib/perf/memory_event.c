#include "perf/memory_event.h"

#include <string.h>
#include <sys/utsname.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/idset.h"
#include "base/text.h"
#include "perf/hybrid_pmu.h"

/* In cycles: faster loads came from this core's own caches. */
#define LOAD_LATENCY "ldlat=30"

#define SLOW_LOADS_PER_SECOND UINT64_C(10000000)
#define STORES_PER_SECOND UINT64_C(500000000)
#define CYCLES_PER_SECOND UINT64_C(3000000000)

/* Changing a period interrupts the CPU, so the rate may be off by this factor before it is corrected. */
#define RATE_TOLERANCE 1.3

enum {
    /* On some cores precise_ip 3 needs the first counter, so two such events would always be multiplexed. */
    PRECISION_MAX = 2,
    /* IBS periods are multiples of 16. An odd multiple is less likely to alias with loops. */
    PERIOD_UNIT = 16,
    PERIOD_MIN = 144
};

/* Sets one term, in the bits that its sysfs format gives, such as "config1:0-15" or "config:0-7,32-35". */
static bool set_term(const char *pmu, const char *term, struct perf_event_attr *attr) {
    g_auto(GStrv) parts = g_strsplit(term, "=", 2);
    g_autofree char *format = file_read_text("%s/format/%s", pmu, parts[0]);
    g_auto(GStrv) place = g_strsplit(format ?: "", ":", 2);
    g_autoptr(idset) bits = NULL;
    if (g_strv_length(place) != 2 || idset_parse(place[1], &bits, NULL) < 0 || bits->ids[bits->count - 1] > 63)
        return false;
    __u64 *field = g_str_equal(place[0], "config")    ? &attr->config
                   : g_str_equal(place[0], "config1") ? &attr->config1
                   : g_str_equal(place[0], "config2") ? &attr->config2
                                                      : NULL;
    const char *text = parts[1] ?: "1";
    bool is_hex = g_str_has_prefix(text, "0x");
    guint64 value = 0;
    if (!field || !g_ascii_string_to_unsigned(is_hex ? text + 2 : text, is_hex ? 16 : 10, 0, UINT64_MAX, &value, NULL))
        return false;
    for (unsigned i = 0; i < bits->count; i++, value >>= 1)
        *field = (*field & ~(UINT64_C(1) << bits->ids[i])) | (value & 1) << bits->ids[i];
    return value == 0;
}

static bool encode(const char *pmu, const char *name, struct perf_event_attr *attr) {
    g_autofree char *text = file_read_text("%s/events/%s", pmu, name);
    g_auto(GStrv) terms = text_split_list(text);
    bool encoded = *terms && pmu_read_type(pmu, &attr->type);
    for (char **term = terms; encoded && *term; term++)
        encoded = set_term(pmu, *term, attr);
    return encoded;
}

/* The sysfs folder of a CPU's PMU. On a hybrid host, each core type has a PMU that lists its CPUs. */
static char *core_pmu(const char *devices, uint32_t cpu) {
    g_autoptr(GPtrArray) pmus = fd_list_folder(-1, devices);
    for (unsigned i = 0; pmus && i < pmus->len; i++) {
        g_autofree char *list = file_read_text("%s/%s/cpus", devices, (const char *)pmus->pdata[i]);
        g_autoptr(idset) cpus = NULL;
        if (list && idset_parse(list, &cpus, NULL) == 0 && idset_contains(cpus, cpu))
            return g_build_filename(devices, pmus->pdata[i], NULL);
    }
    return g_build_filename(devices, "cpu", NULL);
}

static int choose_intel(const char *pmu, struct memory_event *ret_events) {
    struct memory_event loads = {
        "mem-loads", {.precise_ip = PRECISION_MAX}, SLOW_LOADS_PER_SECOND, SLOW_LOADS_PER_SECOND / 16};
    struct memory_event stores = {
        "mem-stores", {.precise_ip = PRECISION_MAX}, STORES_PER_SECOND, STORES_PER_SECOND / 2};
    if (!encode(pmu, loads.name, &loads.attr) || !set_term(pmu, LOAD_LATENCY, &loads.attr))
        return 0;
    loads.has_leader = encode(pmu, "mem-loads-aux", &loads.leader);
    ret_events[0] = loads;
    if (!encode(pmu, stores.name, &stores.attr))
        return 1;
    ret_events[1] = stores;
    return 2;
}

int memory_events_choose(const char *devices, const char *release, uint32_t cpu,
                         struct memory_event ret_events[MEMORY_EVENTS_MAX], GError **error) {
    g_autofree char *core_folder = core_pmu(devices, cpu), *ibs = g_build_filename(devices, "ibs_op", NULL);
    int count = choose_intel(core_folder, ret_events);
    if (count)
        return count;
    struct memory_event operations = {.name = "ibs_op",
                                      .counts_per_second = CYCLES_PER_SECOND,
                                      .least_counts_per_second = CYCLES_PER_SECOND / 4,
                                      .is_exclusive = true};
    if (!pmu_read_type(ibs, &operations.attr.type))
        return error_set(error, ENOTSUP, "this machine has neither Intel's load latency events nor AMD's IBS");
    if (strverscmp(release, "6.1") < 0)
        return error_set(error, ENOTSUP, "IBS reports the data source of a load only since Linux 6.1");
    g_autofree char *extensions = file_read_text("%s/caps/zen4_ibs_extensions", ibs);
    if (g_strcmp0(extensions, "1") != 0)
        return error_set(error, ENOTSUP, "before Zen 4, IBS does not report lines that another core had modified");
    ret_events[0] = operations;
    return 1;
}

int memory_events_of_host(uint32_t cpu, struct memory_event ret_events[MEMORY_EVENTS_MAX], GError **error) {
    struct utsname host = {0};
    uname(&host);
    return memory_events_choose(PMU_DEVICES, host.release, cpu, ret_events, error);
}

uint64_t memory_event_period(const struct memory_event *event, uint64_t rate_hz) {
    uint64_t period = MAX((event->counts_per_second / MAX(rate_hz, 1) / PERIOD_UNIT | 1) * PERIOD_UNIT, PERIOD_MIN);
    /* An even period would sample the same few loads or stores of a loop every time. */
    return event->attr.precise_ip ? period + 1 : period;
}

/* The estimate rises at once but at most halves, so that a quiet interval does not cause a storm of interrupts later.
 */
bool memory_event_follow_rate(struct memory_event *event, uint64_t counted, int64_t busy_ns) {
    double estimate = (double)event->counts_per_second, observed = (double)counted * 1e9 / (double)busy_ns;
    double next = MAX(MAX(observed, estimate / 2), (double)event->least_counts_per_second);
    if (next < estimate * RATE_TOLERANCE && next > estimate / RATE_TOLERANCE)
        return false;
    event->counts_per_second = (uint64_t)next;
    return true;
}

int memory_event_open(struct perf_event_attr attr, int (*open)(void *context, struct perf_event_attr attr, GError **),
                      void *context, GError **error) {
    for (; attr.precise_ip > 1; attr.precise_ip--)
        if (open(context, attr, NULL) == 0)
            return 0;
    return open(context, attr, error);
}
