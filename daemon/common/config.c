#include "daemon/common/config.h"

#include <ini.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/text.h"
#include "base/units.h"
#include "perf/event.h"
#include "store/store.h"
#include "writer/retention.h"
#include "writer/writer.h"

#define NO_BREAK_SPACE "\u00a0"
enum {
    FREQ_MAX_HZ = 100000,
    EVENTS_MAX = 12,
    STACK_BYTES_MAX = 64 << 10,
    FILE_SIZE_MAX = 1 << 20
};

static int set_store(struct config *config, const char *value, GError **error) {
    if (!*value)
        return error_set(error, ERROR_USAGE, "the path is empty");
    g_free(config->store);
    config->store = g_strdup(value);
    return 0;
}

static int set_size(const char *value, uint64_t min, uint64_t max, uint64_t *ret_bytes, GError **error) {
    uint64_t bytes = 0;
    int r = parse_size(value, &bytes, error);
    if (r < 0)
        return r;
    if (bytes < min || bytes > max) {
        g_autofree char *bound = format_size(bytes < min ? min : max);
        return error_set(error, ERROR_USAGE, "'%s' is too %s is %s", value,
                         bytes < min ? "small; the least" : "large; the most", bound);
    }
    *ret_bytes = bytes;
    return 0;
}

static int set_max_size(struct config *config, const char *value, GError **error) {
    return set_size(value, MIB, UINT64_MAX, &config->max_size, error);
}

static int set_stack_size(struct config *config, const char *value, GError **error) {
    int r = set_size(value, KIB, STACK_BYTES_MAX, &config->stack_bytes, error);
    /* The kernel takes a size of 16 bits. Less is copied where the record's other fields need the room. */
    config->stack_bytes = MIN(config->stack_bytes, UINT16_MAX);
    config->has_fixed_stack_size = true;
    return r;
}

static int set_ring_memory(struct config *config, const char *value, GError **error) {
    return set_size(value, MIB, 64 * GIB, &config->ring_bytes, error);
}

static int set_freq(struct config *config, const char *value, GError **error) {
    return parse_number(value, 1, FREQ_MAX_HZ, &config->freq_hz, error);
}

static int set_run_freq(struct config *config, const char *value, GError **error) {
    config->has_fixed_run_freq = true;
    return parse_number(value, 1, FREQ_MAX_HZ, &config->run_freq_hz, error);
}

static int set_max_freq(struct config *config, const char *value, GError **error) {
    return parse_number(value, 1, FREQ_MAX_HZ, &config->max_freq_hz, error);
}

static int set_max_runs(struct config *config, const char *value, GError **error) {
    return parse_number(value, 1, 128, &config->max_runs, error);
}

static int set_sample_threads(struct config *config, const char *value, GError **error) {
    return parse_number(value, 0, SAMPLE_GROUPS_MAX, &config->sample_threads, error);
}

static int set_max_overhead(struct config *config, const char *value, GError **error) {
    return parse_percentage(value, &config->max_overhead, error);
}

static int set_sync_interval(struct config *config, const char *value, GError **error) {
    return parse_duration(value, &config->sync_interval_ns, error);
}

static int set_cpus(struct config *config, const char *value, GError **error) {
    g_clear_pointer(&config->cpus, idset_free);
    return g_str_equal(value, "all") ? 0 : idset_parse(value, &config->cpus, error);
}

static int parse_choice(const char *value, const char *when_true, const char *when_false, bool *ret, GError **error) {
    if (g_ascii_strcasecmp(value, when_true) != 0 && g_ascii_strcasecmp(value, when_false) != 0)
        return error_set(error, ERROR_USAGE, "'%s' is neither '%s' nor '%s'", value, when_true, when_false);
    *ret = g_ascii_strcasecmp(value, when_true) == 0;
    return 0;
}

static int set_mode(struct config *config, const char *value, GError **error) {
    return parse_choice(value, "runs", "always", &config->runs_only, error);
}

static int set_contention(struct config *config, const char *value, GError **error) {
    return parse_choice(value, "on", "off", &config->contention, error);
}

static int set_pmu(struct config *config, const char *value, GError **error) {
    return parse_choice(value, "on", "off", &config->pmu, error);
}

static int set_memory_events(struct config *config, const char *value, GError **error) {
    return parse_choice(value, "on", "off", &config->memory_events, error);
}

static int add_events(struct config *config, const char *value, GError **error) {
    g_auto(GStrv) names = text_split_list(value);
    for (char **name = names; *name; name++) {
        struct perf_event_attr attr;
        int r = perf_event_encode(*name, &attr, error);
        if (r < 0)
            return r;
        if (config->events->len == EVENTS_MAX)
            return error_set(error, ERROR_USAGE, "'%s' is one too many; the limit is %d events", *name, EVENTS_MAX);
        g_ptr_array_add(config->events, g_strdup(*name));
    }
    return 0;
}

const struct config_key *config_keys(void) {
    static const struct config_key keys[] = {
        {"store", "DIR", "Where to record (default: $RINGSIDE_STORE, else " STORE_SYSTEM_PATH ")", set_store},
        {"max-size", "SIZE", "The store's size limit (default: its previous limit, else 2G)", set_max_size},
        {"freq", "HZ", "Samples a second on each CPU between runs (default: 99)", set_freq},
        {"cpu", "LIST", "Record only these CPUs, such as 0,2-3 (default: all)", set_cpus},
        {"mode", "always|runs", "With 'runs', collect nothing between runs (default: always)", set_mode},
        {"event", "LIST", "More events to count on each CPU, by generic or libpfm4 name", add_events},
        {"run-freq", "HZ", "Samples a second during a run that asks for no rate (default: 999, or less in a long one)",
         set_run_freq},
        {"max-freq", "HZ", "The highest rate that a run may ask for (default: 10000)", set_max_freq},
        {"max-runs", "N", "The most runs at one time (default: 16)", set_max_runs},
        {"max-overhead", "PERCENT",
         "Of the host; past it, the scheduler is recorded as totals between runs (default: 1%)", set_max_overhead},
        {"contention", "on|off", "Look for contended cache lines (default: on)", set_contention},
        {"memory-events", "on|off", "Sample loads and stores for contention, where the PMU can (default: on)",
         set_memory_events},
        {"pmu", "on|off", "Use the hardware counters; off leaves them all to benchmarks (default: on)", set_pmu},
        {"stack-size", "SIZE",
         "How much of the stack is unwound for each sample (default: 16K, or up to 64K as needed)", set_stack_size},
        {"ring-memory", "SIZE", "The most kernel memory for rings, all CPUs together (default: 512M, or 8M a CPU)",
         set_ring_memory},
        {"sample-threads", "N", "Threads that unwind and store samples (default: one for every 86 CPUs past 32)",
         set_sample_threads},
        {"sync-interval", "TIME", "How much recording time a power cut may lose (default: 30s)", set_sync_interval},
        {0},
    };
    return keys;
}

static const struct config_key *find_key(const char *spelling) {
    g_autofree char *name = g_strdelimit(g_ascii_strdown(spelling, -1), "_", '-');
    g_autofree char *singular = g_strndup(name, strlen(name) - (g_str_has_suffix(name, "s") ? 1 : 0));
    for (const struct config_key *key = config_keys(); key->name; key++)
        if (g_str_equal(name, key->name) || g_str_equal(singular, key->name))
            return key;
    return NULL;
}

struct file_reader {
    struct config *config;
    GStrv lines;
    unsigned line; /* the number of the last line given to inih */
    GHashTable *seen;
    GError *error;
};

/* inih's line reader. It strips each line and rejects long ones, since inih would treat an indented line as a
 * continuation, and split a long one. */
static char *next_line(char *buffer, int size, void *context) {
    struct file_reader *reader = context;
    if (reader->error || !reader->lines[reader->line])
        return NULL;
    const char *line = g_strstrip(g_strdelimit(reader->lines[reader->line++], "\v", ' ')); /* only inih strips \v */
    if (g_strlcpy(buffer, *line == '#' || *line == ';' ? "" : line, (size_t)size) >= (size_t)size)
        error_format(&reader->error, ERROR_USAGE, 0, "the line is longer than %d characters", size - 1);
    return reader->error ? NULL : buffer;
}

/* A line's value without its quotes or its comment. inih would end it at a ';' inside quotes. */
static char *plain_value(const char *line) {
    const char *value = line + strcspn(line, "=:");
    value += *value != '\0';
    value += strspn(value, " \t");
    const char *closing = *value == '"' || *value == '\'' ? strchr(value + 1, *value) : NULL;
    const char *rest = closing ? closing + 1 + strspn(closing + 1, " \t") : NULL;
    if (rest && (!*rest || *rest == '#' || *rest == ';'))
        return g_strndup(value + 1, (size_t)(closing - value - 1));
    size_t length = 0;
    while (value[length] && !(g_ascii_isspace(value[length]) && (value[length + 1] == '#' || value[length + 1] == ';')))
        length++;
    return g_strchomp(g_strndup(value, length));
}

static int apply_line(struct file_reader *reader, const char *section, const char *name, GError **error) {
    g_autofree char *lower = g_strstrip(g_ascii_strdown(section, -1));
    if (!g_strv_contains((const char *const[]){"", "ringsided", "ringside", "daemon", NULL}, lower))
        return error_set(error, ERROR_USAGE, "'%s' is in the unknown section [%s]; use [ringsided]", name, section);
    const struct config_key *key = find_key(name);
    if (!key)
        return error_set(error, ERROR_USAGE, "unknown key '%s'; the keys are the flags of 'ringsided --help'", name);
    unsigned earlier = GPOINTER_TO_UINT(g_hash_table_lookup(reader->seen, key));
    if (earlier && key->set != add_events)
        return error_set(error, ERROR_USAGE, "'%s' is already set on line %u; keep one of the two", name, earlier);
    g_hash_table_insert(reader->seen, (void *)key, GUINT_TO_POINTER(reader->line));
    g_autofree char *plain = plain_value(reader->lines[reader->line - 1]);
    int r = key->set(reader->config, plain, error);
    return r < 0 ? error_prefix(error, r, "%s: ", name) : 0;
}

static int on_setting(void *context, const char *section, const char *name, const char *value) {
    struct file_reader *reader = context;
    (void)value;
    apply_line(reader, section, name, &reader->error);
    return 1;
}

static int read_file(struct config *config, const char *path, GError **error) {
    g_autofree char *text = NULL;
    if (file_load_text(path, FILE_SIZE_MAX, &text, error) != 0)
        return error_prefix(error, -ERROR_USAGE, "cannot read the config %s: ", path);
    g_autoptr(GString) plain = g_string_new(text);
    g_string_replace(plain, NO_BREAK_SPACE, " ", 0);
    g_auto(GStrv) lines = text_split_lines(plain->str);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    struct file_reader reader = {.config = config, .lines = lines, .seen = seen};
    int bad_line = ini_parse_stream(next_line, &reader, on_setting, &reader);
    g_autoptr(GError) bad_setting = reader.error;
    if (bad_line)
        return error_set(error, ERROR_USAGE, "%s: line %d: expected 'key = value' or '[section]'", path, bad_line);
    if (bad_setting)
        return error_set(error, ERROR_USAGE, "%s: line %u: %s", path, reader.line, bad_setting->message);
    return 0;
}

/* With 8 MiB, a CPU's ring has room for a run's full sample rate. */
static uint64_t default_ring_bytes(void) {
    uint64_t host_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize();
    return MAX(512 * MIB, MIN((uint64_t)sysconf(_SC_NPROCESSORS_ONLN) * 8 * MIB, host_bytes / 32));
}

unsigned config_sample_threads(const struct config *config, unsigned cpus) {
    return (unsigned)MIN(config->sample_threads == UINT64_MAX ? (cpus + 53) / 86 : config->sample_threads,
                         SAMPLE_GROUPS_MAX);
}

int config_load(const char *path, const GPtrArray *flags, struct config **ret_config, GError **error) {
    const char *store = g_getenv("RINGSIDE_STORE");
    g_autoptr(config) config = g_new(struct config, 1);
    *config = (struct config){
        .store = g_strdup(store && *store ? store : STORE_SYSTEM_PATH),
        .freq_hz = 99,
        .run_freq_hz = 999,
        .max_freq_hz = 10000,
        .contention = true,
        .memory_events = true,
        .pmu = true,
        .events = g_ptr_array_new_with_free_func(g_free),
        .stack_bytes = 16 * KIB,
        .ring_bytes = default_ring_bytes(),
        .sample_threads = UINT64_MAX,
        .max_runs = 16,
        .max_overhead = 0.01,
        .sync_interval_ns = 30 * NS_PER_S,
    };
    if (!path && g_file_test(CONFIG_DEFAULT_PATH, G_FILE_TEST_EXISTS))
        path = CONFIG_DEFAULT_PATH;
    int r = path ? read_file(config, path, error) : 0;
    if (r < 0)
        return r;
    for (unsigned i = 0; i + 1 < flags->len; i += 2) {
        r = find_key(flags->pdata[i])->set(config, flags->pdata[i + 1], error);
        if (r < 0)
            return error_prefix(error, r, "--%s: ", (const char *)flags->pdata[i]);
    }
    *ret_config = g_steal_pointer(&config);
    return 0;
}

int config_check_host(const struct config *config, GError **error) {
    g_autoptr(idset) online = idset_read_cpus("online");
    g_autofree char *online_text = idset_format(online);
    for (unsigned i = 0; config->cpus && i < config->cpus->count; i++)
        if (!idset_contains(online, config->cpus->ids[i]))
            return error_set(error, ERROR_USAGE, "CPU %u is not on line; this host has %s", config->cpus->ids[i],
                             online_text);
    unsigned shards = config->cpus ? config->cpus->count : online->count;
    g_autofree char *min = format_size(retention_min_size(shards));
    if (config->max_size && config->max_size < retention_min_size(shards))
        return error_set(error, ERROR_USAGE, "max-size is too small for %u CPUs; the least is %s", shards, min);
    return 0;
}

void config_free(struct config *config) {
    if (!config)
        return;
    g_free(config->store);
    idset_free(config->cpus);
    g_ptr_array_unref(config->events);
    g_free(config);
}
