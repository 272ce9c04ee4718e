/* The choice of memory events, against made-up sysfs trees, and the meaning of their samples. */
#include "perf/memory_event.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <ftw.h>
#include <stdio.h>

#include "track/memory_sample.h"

static char *devices;
static struct memory_event events[MEMORY_EVENTS_MAX];

static void make_devices(void) {
    devices = g_dir_make_tmp("ringside-sysfs-XXXXXX", NULL);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place) {
    (void)status, (void)type, (void)place;
    return remove(path);
}

static void remove_devices(void) {
    nftw(devices, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    g_free(devices);
}

TestSuite(memory_event, .init = make_devices, .fini = remove_devices);

static void put(const char *pmu, const char *name, const char *text) {
    g_autofree char *path = g_build_filename(devices, pmu, name, NULL), *folder = g_path_get_dirname(path);
    g_autofree char *line = g_strconcat(text, "\n", NULL);
    g_mkdir_with_parents(folder, 0700);
    cr_assert(g_file_set_contents(path, line, -1, NULL));
}

static void put_intel(const char *pmu, const char *type, const char *loads, const char *stores) {
    put(pmu, "type", type);
    put(pmu, "format/event", "config:0-7");
    put(pmu, "format/umask", "config:8-15");
    put(pmu, "format/ldlat", "config1:0-15");
    put(pmu, "events/mem-loads", loads);
    if (stores)
        put(pmu, "events/mem-stores", stores);
}

static int choose(uint32_t cpu) {
    return memory_events_choose(devices, "6.12.3-generic", cpu, events, NULL);
}

static void expect_none(const char *release, const char *words) {
    g_autoptr(GError) error = NULL;
    cr_assert_eq(memory_events_choose(devices, release, 0, events, &error), -ENOTSUP);
    cr_expect(strstr(error->message, words), "%s", error->message);
}

Test(memory_event, skylake_has_loads_with_our_latency_and_stores) {
    put_intel("cpu", "4", "event=0xcd,umask=0x1,ldlat=3", "event=0xd0,umask=0x82");
    cr_assert_eq(choose(0), 2);
    cr_expect(events[0].attr.type == 4 && events[0].attr.config == 0x1cd && events[0].attr.config1 == 30);
    cr_expect(events[1].attr.config == 0x82d0 && events[1].attr.config1 == 0);
    cr_expect(events[0].attr.precise_ip == 2 && !events[0].has_leader && !events[1].has_leader);
}

Test(memory_event, nehalem_has_no_stores) {
    put_intel("cpu", "4", "event=0x0b,umask=0x10,ldlat=3", NULL);
    cr_expect_eq(choose(0), 1);
}

Test(memory_event, each_kind_of_hybrid_core_has_its_own_and_only_one_needs_a_leader) {
    put_intel("cpu_core", "4", "event=0xcd,umask=0x1,ldlat=3", "event=0xcd,umask=0x2");
    put("cpu_core", "events/mem-loads-aux", "event=0x03,umask=0x82");
    put("cpu_core", "cpus", "0-11");
    put_intel("cpu_atom", "10", "event=0xd0,umask=0x5,ldlat=3", "event=0xd0,umask=0x6");
    put("cpu_atom", "cpus", "12-19");
    cr_assert_eq(choose(11), 2);
    cr_expect(events[0].has_leader && events[0].leader.type == 4 && events[0].leader.config == 0x8203);
    cr_expect(!events[1].has_leader && events[1].attr.config == 0x2cd);
    cr_assert_eq(choose(12), 2);
    cr_expect(!events[0].has_leader && events[0].attr.type == 10 && events[0].attr.config == 0x5d0);
    cr_expect_eq(events[1].attr.config, 0x6d0);
    cr_expect_eq(choose(20), -ENOTSUP);
}

Test(memory_event, terms_may_be_split_but_must_fit_and_be_known) {
    put_intel("cpu", "4", "event=0x1cd,umask=0x1", NULL);
    cr_expect_eq(choose(0), -ENOTSUP);
    put("cpu", "format/event", "config:0-7,32-35");
    cr_assert_eq(choose(0), 1);
    cr_expect_eq(events[0].attr.config, 0x1000001cd);
    put("cpu", "events/mem-loads", "event=0xcd,novel=1");
    cr_expect_eq(choose(0), -ENOTSUP);
}

Test(memory_event, ibs_takes_zen_4_and_linux_6_1) {
    expect_none("6.12", "neither");
    put("cpu", "type", "4");
    expect_none("6.12", "neither");
    put("ibs_op", "type", "11");
    expect_none("6.12", "Zen 4");
    put("ibs_op", "caps/zen4_ibs_extensions", "1");
    expect_none("6.0.19", "6.1");
    expect_none("5.15.0-91", "6.1");
    cr_assert_eq(choose(0), 1);
    cr_expect(memcmp(&events[0].attr, &(struct perf_event_attr){.type = 11}, sizeof events[0].attr) == 0);
    for (uint64_t rate_hz = 1; rate_hz < UINT32_MAX; rate_hz *= 7) {
        uint64_t period = memory_event_period(&events[0], rate_hz);
        cr_expect(period % 16 == 0 && period >= 144);
    }
}

struct pmu {
    int precision, last_tried;
};

static int open_on(void *context, struct perf_event_attr attr, GError **error) {
    (void)error;
    struct pmu *pmu = context;
    pmu->last_tried = attr.precise_ip;
    return attr.precise_ip <= pmu->precision ? 0 : -EOPNOTSUPP;
}

Test(memory_event, precision_steps_down_but_not_to_none) {
    for (int precision = 0; precision <= 3; precision++) {
        struct pmu pmu = {precision};
        cr_expect_eq(memory_event_open((struct perf_event_attr){.precise_ip = 3}, open_on, &pmu, NULL) == 0,
                     precision > 0);
        cr_expect_eq(pmu.last_tried, MAX(precision, 1));
    }
    cr_expect_eq(memory_event_open((struct perf_event_attr){0}, open_on, &(struct pmu){0}, NULL), 0);
}

Test(memory_event, data_sources_become_access_flags) {
    static const uint64_t cases[][2] = {
        {0x629800842, ACCESS_READ | ACCESS_HITM},                   /* Zen 4 */
        {0x83629808042, ACCESS_READ | ACCESS_HITM | ACCESS_REMOTE}, /* Zen 4, another complex */
        {0x83629088042, ACCESS_READ},
        {0x1e05080021, 0},
        {0x1e29080024, ACCESS_WRITE},
        {0x1026a100142, ACCESS_READ | ACCESS_ATOMIC}, /* Skylake */
        {0x10668100842, ACCESS_READ},
        {0x10668800842, ACCESS_READ | ACCESS_HITM},
        {0x13668800042, ACCESS_READ | ACCESS_HITM | ACCESS_REMOTE},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        cr_expect_eq(memory_sample_flags(&(struct perf_sample){.address = 64, .data_source = cases[i][0]}), cases[i][1],
                     "case %zu", i);
}

Test(memory_event, the_sample_rate_does_not_follow_the_codes_rate_of_events) {
    struct memory_event event = {
        .attr.precise_ip = 2, .counts_per_second = 500000000, .least_counts_per_second = 30000000};
    static const double stores_per_second[] = {6e9, 4e7, 2e9};
    for (size_t i = 0; i < G_N_ELEMENTS(stores_per_second); i++) {
        int changes = 0;
        while (memory_event_follow_rate(&event, (uint64_t)(stores_per_second[i] / 10), 100000000))
            changes++;
        double rate_hz = stores_per_second[i] / (double)memory_event_period(&event, 1000);
        cr_expect(rate_hz > 750 && rate_hz < 1350 && changes <= (i == 1 ? 8 : 1), "%.0f Hz after %d changes", rate_hz,
                  changes);
    }
    while (memory_event_follow_rate(&event, 0, 100000000)) {
    }
    cr_expect_geq(event.counts_per_second, 30000000);
}
