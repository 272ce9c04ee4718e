#include "host/noise.h"

#include "host/status_row.h"

/* A setting that adds noise when it is on. */
static const struct noisy_switch {
    const char *key, *check, *when_on, *when_off, *remedy;
} switches[] = {
    {"turbo", "turbo", "on, so speed depends on heat and on the other cores", "off",
     "in /sys/devices/system/cpu, write 1 to intel_pstate/no_turbo or 0 to cpufreq/boost"},
    {"smt", "SMT", "on, so a task on a core's sibling slows it", "off",
     "write off to /sys/devices/system/cpu/smt/control, or keep the benchmark's siblings idle"},
    {"aslr", "address randomization", "on, so alignment differs from one execution to the next", "off",
     "average over it with --repeat, or start the benchmark with 'setarch -R'"},
    {"numa_balancing", "NUMA balancing", "on, so the kernel unmaps and moves pages during a run", "off",
     "sysctl kernel.numa_balancing=0, and place the benchmark with numactl"},
    {"swap", "swap", "on, so memory pressure can page a benchmark out", "off", "swapoff -a"},
    {"virtual", "hypervisor", "this is a virtual machine: other guests can take its cores and caches", "none",
     "use bare metal, or dedicated cores"},
};

static void check_choices(json_object *state, json_object *rows) {
    const char *governor = doc_string(state, "governor"), *pages = doc_string(state, "transparent_huge_pages"),
               *clock = doc_string(state, "clocksource");
    if (governor) {
        bool ok = g_str_equal(governor, "performance");
        status_row_add(rows, "governor", ok, "cpupower frequency-set --governor performance", "%s%s", governor,
                       ok ? "" : ", so the frequency may follow the load");
    }
    if (pages) {
        bool ok = !g_str_equal(pages, "always");
        status_row_add(rows, "transparent huge pages", ok,
                       "write madvise to /sys/kernel/mm/transparent_hugepage/enabled", "%s%s", pages,
                       ok ? "" : ", so page size depends on how fragmented memory is");
    }
    if (clock) {
        bool ok = !g_strv_contains((const char *const[]){"hpet", "acpi_pm", "jiffies", "refined-jiffies", NULL}, clock);
        status_row_add(rows, "clock source", ok, "see in dmesg why the kernel does not use the CPU's own counter",
                       "%s%s", clock, ok ? "" : ", which is slow to read or coarse");
    }
}

void host_check_noise(json_object *state, json_object *rows) {
    check_choices(state, rows);
    for (const struct noisy_switch *setting = switches; setting < switches + G_N_ELEMENTS(switches); setting++) {
        bool on = doc_bool(state, setting->key);
        if (doc_get(state, setting->key))
            status_row_add(rows, setting->check, !on, setting->remedy, "%s", on ? setting->when_on : setting->when_off);
    }
    const char *isolated = doc_string(state, "isolated_cpus");
    if (doc_string(state, "online_cpus"))
        status_row_add(rows, "isolated cores", isolated,
                       "boot with isolcpus=, nohz_full= and irqaffinity=, and pin the benchmark there with taskset",
                       "%s", isolated ?: "none, so other tasks may run on a benchmark's CPUs");
    double limit = doc_double(doc_get(state, "cgroup"), "cpu_limit");
    g_autofree char *quota = g_strdup_printf("this cgroup is paused when it uses more than %.3g CPUs", limit);
    status_row_add(rows, "CPU quota", limit <= 0,
                   "lift the quota (CPUQuota=, docker's --cpus), and limit by cpuset instead", "%s",
                   limit > 0 ? quota : "none");
}
