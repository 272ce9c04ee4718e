/* The parsed flags of any command. Each `struct flag` names its field here. Where a flag was not given and has no
 * default, strings and lists are NULL and numbers 0. Lists end with NULL. */
#pragma once

#include "base/running_stats.h"
#include "query/request/request.h"

struct output_options {
    bool json, csv, quickfix, markdown, full_names;
    uint64_t limit;
    const char *path, *format;
};

struct remote_options {
    const char *const *hosts, *const *ssh_options;
    const char *hosts_file, *identity, *program;
    int64_t timeout_ns;
};

struct live_options {
    bool is_on;
    int64_t interval_ns, window_ns;
};

struct record_options {
    const char *name, *events, *results;
    const char *const *tags;
    const char *also_pids, *also_comm, *also_cgroup;
    uint64_t repeat, max_repeat, warmup, freq_hz;
    int64_t delay_ns, duration_ns;
    bool jit, watch, best_effort, wait;
};

struct ci_options {
    const char *summary, *junit, *html, *github_benchmark, *bencher, *bencher_v1;
    struct optional_share fail_above, confidence;
    bool allows_inconclusive;
};

struct options {
    const struct command *command;
    const char *const *operands; /* never NULL */
    unsigned operand_count;

    struct request request;
    struct output_options output;
    struct remote_options remote;
    struct live_options live;
    struct record_options record;
    struct ci_options ci;
    struct {
        uint64_t ops;
        const char *value;
    } mark;
    struct {
        unsigned checks;
        const char *workload;
    } selftest;
    bool wants_sizes, has_whole_minutes;

    const struct running_stats *remote_sizes; /* under `serve`: the sizes of this connection's messages */

    /* The fields point into these. */
    json_object *raw_flags; /* the flags that were given, in the remote protocol's form */
    GPtrArray *lists;
    char *default_store;
};

static inline bool options_name_hosts(const struct options *options) {
    return options->remote.hosts || options->remote.hosts_file;
}
