/* The second pass over the samples: collects every sampled access to each candidate line. */
#pragma once

#include "base/u128_map.h"
#include "query/contention/candidate_lines.h"
#include "query/contention/sample_counts.h"
#include "query/profile/sample_cursor.h"
#include "query/symbolize/symbolizer.h"

enum method {
    METHOD_TIMER,
    METHOD_HARDWARE,
    METHOD_WATCH,
    METHOD_COUNT
};

/* What one sample did to one line. The masks have a bit for each byte. */
struct line_sample {
    int64_t time_ns;
    int64_t period_ns; /* of the sampler; for a watchpoint, the time that its hits took */
    uint64_t read, written;
    uint64_t line;
    uint32_t thread, cpu;
    bool stalled, atomic;
    uint32_t hits;                            /* of a watchpoint; for a hardware sample, 1 if it was a HITM */
    struct access *access;                    /* its first, or the one that is pending */
    bool is_pending;                          /* that is a store that a locked instruction waited for */
    const struct candidate_line *locked_line; /* that instruction's line, if it is a candidate */
};

enum {
    ACCESS_FRAMES = 5
};

/* The accesses from one source line to one offset in a cache line. */
struct access {
    uint32_t offset, size; /* the size is 0 if unknown */
    bool write, atomic, inferred;
    bool reads;                                     /* a write does so too, as in an addition */
    const struct source_location *location;         /* the innermost non-library frame, if there is one */
    const struct source_location *library_location; /* the instruction's function, if that differs; or NULL */
    const char *variable;                           /* or NULL */
    char *field;
    const char *type;                  /* or NULL */
    int64_t object_start, object_size; /* of an object that is no global variable, from the line's start; or 0 */
    const struct source_location *frames[ACCESS_FRAMES]; /* of its first sample: the instruction, then the calls */
    struct global_variable global;
    struct idset *tids, *cpus;
    int64_t samples, stall_ns, watchpoint_hits, hitm;
};

/* A member of an object that lies in a line. */
struct line_member {
    uint32_t offset, size;
    char *field;
};

struct sample_time {
    int64_t time_ns;
    uint32_t thread;
};

/* When the timer sampled each thread, whatever it was doing. */
struct sample_times {
    GArray *list;           /* in time order; of a long selection, only some */
    struct u128_map counts; /* by thread, of all */
};

/* One cache line. If `is_spread`, all the lines that one instruction writes, none of which is hot by itself. */
struct candidate_line {
    bool is_spread;
    bool is_hot;            /* it has enough stall samples to be judged by them */
    bool has_hitm_evidence; /* it has enough hardware samples to be judged by them */
    bool lacks_cpus;        /* the import did not record CPUs, so its samples' `cpu` is made up */
    uint64_t address;       /* in the first process that was seen to use it; if spread, the lowest */
    char *mapping;
    uint64_t mapping_offset;
    struct idset *pids;
    int64_t stall_samples, stall_ns;
    int64_t atomic_ns,
        pending_ns;          /* parts of `stall_ns`: at its own locked instructions, and at those of other lines */
    int64_t process_samples; /* of a process that uses it */
    int64_t loads, stores, hitm;
    GArray *line_samples[METHOD_COUNT];     /* in time order */
    const struct sample_times *all_samples; /* the evidence's; or NULL */
    GPtrArray *accesses;
    GArray *layout;                 /* struct line_member, by offset */
    struct u128_map latest_samples; /* while gathering: by CPU and method, from 1 */
};

static inline bool candidate_line_is_in_kernel(const struct candidate_line *line) {
    return (int64_t)line->address < 0;
}

struct evidence {
    GPtrArray *candidates;
    struct sample_counts counts;
    struct sample_times times;
};

/* An empty candidate, for an evidence's list to own. */
struct candidate_line *candidate_line_new(enum candidate_kind kind, bool lacks_cpus);

/* The candidate's access of the same place and offset, which is added if it is new. */
struct access *candidate_line_access(struct candidate_line *candidate, struct access wanted);

/* Reads the plan's samples twice: to find the candidates, and then for their accesses. */
struct evidence *evidence_gather(struct query_plan *plan, struct symbolizer *symbolizer);

void evidence_free(struct evidence *evidence);

/* Orders struct line_sample by time. */
int line_sample_compare_times(const void *left, const void *right);
