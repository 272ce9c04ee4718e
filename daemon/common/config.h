/* The daemon's settings: defaults, then the INI file, then flags. Every flag is also a key. */
#pragma once

#include "base/idset.h"

#define CONFIG_DEFAULT_PATH "/etc/ringside/ringsided.conf"

struct config {
    char *store;
    uint64_t max_size; /* 0 if none was given */
    uint64_t freq_hz, run_freq_hz, max_freq_hz;
    struct idset *cpus; /* NULL for all */
    bool runs_only, contention, memory_events, pmu;
    bool is_private;   /* not a key: the daemon serves one `ringside run`, and needs no privileges */
    GPtrArray *events; /* names of counters beyond the default ones */
    uint64_t stack_bytes, ring_bytes, max_runs;
    uint64_t sample_threads; /* UINT64_MAX if none was given */
    bool has_fixed_stack_size, has_fixed_run_freq;
    int64_t sync_interval_ns;
    double max_overhead; /* a share of all CPUs' time */
};

/* A setting's name, as a flag spells it, and what --help says of it. */
struct config_key {
    const char *name, *argument, *help;
    int (*set)(struct config *config, const char *value, GError **error);
};

/* Ends with an entry without a name. */
const struct config_key *config_keys(void);

/* Reads `path`, or the default file if that is NULL and there is one, then applies `flags`: pairs of a key's name
 * and its value. ERROR_USAGE for a wrong key or value, with the file's line. */
int config_load(const char *path, const GPtrArray *flags, struct config **ret_config, GError **error);

/* How many threads store the samples of so many CPUs. With 0, the thread that drains the rings does. */
unsigned config_sample_threads(const struct config *config, unsigned cpus);

/* Checks the settings that depend on the host: the CPUs, and the minimum store size. */
int config_check_host(const struct config *config, GError **error);

void config_free(struct config *config);
DEFINE_AUTOPTR(config, config_free);
