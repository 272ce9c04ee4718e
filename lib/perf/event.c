#include "perf/event.h"

#include <dlfcn.h>
#include <perfmon/pfmlib_perf_event.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"
#include "perf/hybrid_pmu.h"

#define LIBPFM "libpfm.so.4"

static const struct {
    const char *name;
    uint32_t type;
    uint64_t config;
} generic_events[] = {
    {"cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
    {"instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
    {"cache-references", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES},
    {"cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
    {"branches", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
    {"branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES},
    {"ref-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES},
    {"cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK},
    {"task-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK},
    {"page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
    {"minor-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN},
    {"major-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ},
    {"context-switches", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES},
    {"cpu-migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS},
    {"alignment-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_ALIGNMENT_FAULTS},
    {"emulation-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_EMULATION_FAULTS},
};

static bool encode_builtin(const char *name, struct perf_event_attr *attr) {
    for (size_t i = 0; i < G_N_ELEMENTS(generic_events); i++) {
        if (g_str_equal(name, generic_events[i].name)) {
            attr->type = generic_events[i].type;
            attr->config = generic_events[i].config;
            return true;
        }
    }
    guint64 config = 0;
    if (*name != 'r' || !g_ascii_string_to_unsigned(name + 1, 16, 0, UINT64_MAX, &config, NULL))
        return false;
    attr->type = PERF_TYPE_RAW;
    attr->config = config;
    return true;
}

/* libpfm4 is loaded on demand and never unloaded. Relocating its tables would be a third of every command's startup. */
#ifdef RINGSIDE_STATIC
#define OPEN_LIBPFM() ((void *)LIBPFM)
#define FUNCTION_IN(library, name) name
#else
#define OPEN_LIBPFM() dlopen(LIBPFM, RTLD_NOW)
#define FUNCTION_IN(library, name) ((typeof(&(name)))dlsym(library, #name))
#endif

static int encode_by_libpfm(const char *name, struct perf_event_attr *attr, GError **error) {
    void *pfm = OPEN_LIBPFM();
    if (!pfm)
        return error_set(error, ENOENT, "event '%s' is not a generic one, and libpfm4 cannot be loaded: %s", name,
                         dlerror());
    pfm_perf_encode_arg_t request = {.attr = attr, .size = sizeof request};
    int r = FUNCTION_IN(pfm, pfm_initialize)();
    if (r == PFM_SUCCESS)
        r = FUNCTION_IN(pfm, pfm_get_os_event_encoding)(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &request);
    if (r != PFM_SUCCESS)
        return error_set(error, ERROR_USAGE,
                         "unknown event '%s' (%s); use a generic name such as cycles or page-faults, rHEX, or a "
                         "libpfm4 name for this CPU",
                         name, FUNCTION_IN(pfm, pfm_strerror)(r));
    attr->exclude_guest = attr->exclude_hv = 0; /* libpfm4 sets them, and some PMUs refuse them */
    return 0;
}

int perf_event_encode(const char *name, struct perf_event_attr *ret_attr, GError **error) {
    struct perf_event_attr attr = {.size = sizeof attr};
    int r = encode_builtin(name, &attr) ? 0 : encode_by_libpfm(name, &attr, error);
    if (r < 0)
        return r;
    attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    *ret_attr = attr;
    return 0;
}

char *perf_event_name(const struct perf_event_attr *attr) {
    for (size_t i = 0; i < G_N_ELEMENTS(generic_events); i++)
        if (attr->type == generic_events[i].type && (attr->config & PERF_HW_EVENT_MASK) == generic_events[i].config)
            return g_strdup(generic_events[i].name);
    return g_strdup_printf("%u:0x%llx", attr->type, (unsigned long long)attr->config);
}

struct idset *perf_event_cpus(const struct perf_event_attr *attr) {
    g_autoptr(GPtrArray) pmus = attr->type >= PERF_TYPE_MAX ? fd_list_folder(-1, PMU_DEVICES) : NULL;
    struct idset *cpus = NULL;
    for (unsigned i = 0; pmus && i < pmus->len && !cpus; i++) {
        g_autofree char *type = file_read_text(PMU_DEVICES "/%s/type", (const char *)pmus->pdata[i]);
        g_autofree char *list = file_read_text(PMU_DEVICES "/%s/cpumask", (const char *)pmus->pdata[i]);
        if (type && list && g_ascii_strtoull(type, NULL, 10) == attr->type)
            idset_parse(list, &cpus, NULL);
    }
    return cpus;
}

static int open_event(struct perf_event_attr attr, int pid, int cpu, int leader_fd) {
    attr.size = sizeof attr;
    long fd = syscall(SYS_perf_event_open, &attr, pid, cpu, leader_fd, PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? -errno : (int)fd;
}

int perf_event_open_member(const struct perf_event_attr *attr, uint32_t cpu, int leader_fd) {
    int fd = open_event(*attr, -1, (int)cpu, leader_fd);
    if (fd >= 0 || !perf_event_is_generic(attr))
        return fd;
    struct perf_event_attr own = *attr;
    g_autoptr(GArray) types = core_types_list();
    const struct core_type *core_type = core_types_find(types, cpu);
    own.config |= (uint64_t)(core_type ? core_type->pmu_type : 0) << PERF_PMU_TYPE_SHIFT;
    return own.config == attr->config ? fd : open_event(own, -1, (int)cpu, leader_fd);
}

int perf_event_open_cpu(const struct perf_event_attr *attr, uint32_t cpu) {
    return perf_event_open_member(attr, cpu, -1);
}

int perf_event_open_thread(const struct perf_event_attr *attr, int tid) {
    return open_event(*attr, tid, -1, -1);
}

int perf_event_open_thread_on(const struct perf_event_attr *attr, int tid, uint32_t cpu) {
    return open_event(*attr, tid, (int)cpu, -1);
}

int perf_counter_read(int fd, struct counter_value *ret_value) {
    struct counter_value value;
    if (read(fd, &value, sizeof value) != sizeof value)
        return -EIO;
    *ret_value = value;
    return 0;
}

int perf_explain_failure(int r, uint32_t cpu, GError **error) {
    if (r != -EACCES && r != -EPERM)
        return error_set(error, -r, "cannot open a perf event on CPU %u: %s", cpu, g_strerror(-r));
    g_autofree char *level = file_read_text("/proc/sys/kernel/perf_event_paranoid");
    /* Debian's level 3 and Ubuntu's level 4 do not accept CAP_PERFMON. */
    bool needs_admin = level && g_ascii_digit_value(*level) > 2;
    return error_set(
        error, EACCES,
        "no permission to record all CPUs (kernel.perf_event_paranoid is %s): it takes %s; use sudo, or "
        "'setcap %s,cap_ipc_lock,cap_sys_ptrace,cap_syslog+ep' on ringsided; a container needs --privileged",
        level ?: "unreadable", needs_admin ? "CAP_SYS_ADMIN" : "CAP_PERFMON and CAP_BPF",
        needs_admin ? "cap_sys_admin" : "cap_perfmon,cap_bpf");
}

const char *perf_unsupported_reason(int r) {
    if (r == -EACCES || r == -EPERM)
        return "not permitted";
    return r == -ENOENT || r == -EOPNOTSUPP || r == -ENODEV || r == -EINVAL ? "not supported" : g_strerror(-r);
}

int perf_probe_privilege(GError **error) {
    uint32_t cpu = (uint32_t)MAX(sched_getcpu(), 0);
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .disabled = 1};
    auto_fd int fd = perf_event_open_cpu(&attr, cpu);
    return fd < 0 ? perf_explain_failure(fd, cpu, error) : 0;
}
