/* The parameters of a query. The command line and the remote protocol each fill one. An analysis that calls another
 * copies its request and changes fields. A request owns no memory. Start from request_of, which sets the defaults. */
#pragma once

#include "query/answer/answer.h"
#include "query/answer/time_buckets.h"
#include "query/request/selection.h"

/* The keys of --by and --split. */
enum grouping {
    BY_FUNCTION = 1 << 0,
    BY_LINE = 1 << 1,
    BY_MODULE = 1 << 2,
    BY_THREAD = 1 << 3,
    BY_PROCESS = 1 << 4,
    BY_CPU = 1 << 5,
    BY_HOST = 1 << 6,
    BY_ROLE = 1 << 7,
    BY_NOTHING = 1 << 8,
    BY_CODE = BY_FUNCTION | BY_LINE | BY_MODULE,
    BY_TASK = BY_THREAD | BY_PROCESS,
};

/* The types of `events`. The last three are in the order of enum life_kind. */
enum event_type {
    EVENT_SAMPLE,
    EVENT_SWITCH,
    EVENT_WAKEUP,
    EVENT_MIGRATE,
    EVENT_LOST,
    EVENT_FORK,
    EVENT_EXEC,
    EVENT_EXIT,
    EVENT_NONE
};

enum stack_weight {
    WEIGHT_TIME,
    WEIGHT_SAMPLES
};

struct optional_share {
    bool is_set;
    double value;
};

struct request {
    const char *store;
    struct selection selection;
    unsigned by; /* bits of enum grouping; 0 for the query's default */

    bool is_whole_run; /* overrides `omits_warmup` */

    /* Symbolization. Lists end with NULL, and may be NULL. */
    const char *const *debug_dirs;
    bool no_inline, no_source, newer_source, shows_interpreter;

    struct {
        const char *callers, *callees;
        bool own_code, charges_inlined;
    } top;
    struct {
        const char *function;
        bool is_full;
    } annotate;
    struct {
        int64_t interval_ns; /* 0 for one interval */
    } stat;
    struct {
        bool histogram, timeline;
    } sched;
    struct {
        bool skips_chains; /* no flag sets this */
    } waits;
    struct {
        struct optional_share max_noise;
        bool is_gate;
        bool is_brief;    /* no flag sets this: only outliers get findings */
        bool is_baseline; /* nor this: it is not compared with earlier runs */
    } explain;
    struct {
        struct optional_share fail_above;
    } contention;
    struct {
        const char *name;        /* a glob */
        const char *const *tags; /* each KEY=VALUE; `trend` takes them too */
    } runs;
    struct {
        const char *name;
        struct optional_share fail_above;
    } trend;
    struct selection base; /* of `compare`: only its times are set */
    struct {
        unsigned types; /* a bit for each enum event_type; 0 for all */
    } events;
    struct {
        unsigned split;  /* as `by` */
        unsigned weight; /* an enum stack_weight */
        const char *const *prefix_maps;
        bool allows_partial;
        bool omits_private_code; /* no flag sets this */
    } export;

    /* No flag sets the rest. */
    bool is_read_only;              /* the query may read no files but the store's */
    bool is_whole_store;            /* an import is not selected by default */
    bool by_iteration;              /* each iteration is a time range of its own */
    bool omits_warmup;              /* of a run whose phases are a harness's benchmarks, only those are selected */
    bool by_slice;                  /* then each of their slices is a time range of its own */
    bool prefers_summary;           /* a run is read from its summary if it has one, which is much faster */
    bool is_raw_only;               /* it reads no rollup or summary */
    bool is_for_rollup;             /* it gets no notes on its window or on --debug-dir, which a rollup would repeat */
    const struct clock_era *era;    /* the only one whose raw data is read; or NULL */
    GHashTable *segment_cache;      /* one to share among analyses; or NULL */
    struct symbolizer *symbolizer;  /* one to share among analyses, whatever level they ask for; or NULL */
    struct time_buckets buckets;    /* for the report's timeline; none by default */
    json_object *pending_iteration; /* selects the time of one that the run's file does not have yet; or NULL */
    json_object *unwritten;         /* the events that the daemon reported it could not write; or NULL */
    json_object *daemon_status;     /* the daemon's reply to `status`: empty if it gave none, NULL if not asked */
};

/* A query: runs an analysis, and fills the answer from its result. */
typedef int analysis(const struct request *request, struct answer *answer, GError **error);

/* A request for a whole store, with every default. */
struct request request_of(const char *store);

/* The same, for one run. */
struct request request_of_run(const char *store, uint32_t run);

/* The --by keys, or else `fallback`, without host and role. */
unsigned request_grouping(const struct request *request, unsigned fallback);
