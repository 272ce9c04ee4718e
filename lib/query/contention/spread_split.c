#include "query/contention/spread_split.h"

#include "base/clock.h"

#define NEAR_NS (20 * NS_PER_MS)

enum {
    MEETINGS_NEEDED = 3
};

/* The function that stands for a function's group. `leaders` leads from each other member towards it. */
static const char *leader_of(GHashTable *leaders, const struct access *access) {
    const char *function = source_location_outermost(access->location)->function;
    for (const char *next; (next = g_hash_table_lookup(leaders, function));)
        function = next;
    return function;
}

/* Code without names is one group, since each of its addresses would be a function. */
static bool join_functions(const struct candidate_line *candidate, GHashTable *leaders) {
    for (unsigned i = 0; i < candidate->accesses->len; i++)
        if (!((const struct access *)candidate->accesses->pdata[i])->location->named)
            return false;
    const struct line_sample *all = (const void *)candidate->line_samples[METHOD_TIMER]->data;
    struct u128_map latest = {0}, meetings = {0};
    for (unsigned i = 0; i < candidate->line_samples[METHOD_TIMER]->len; i++) {
        uint32_t *number = u128_map_at(&latest, all[i].line, 0);
        const struct line_sample *last = *number ? &all[*number - 1] : NULL;
        *number = i + 1;
        if (!last || all[i].time_ns - last->time_ns > NEAR_NS)
            continue;
        const char *a = leader_of(leaders, last->access), *b = leader_of(leaders, all[i].access);
        if (a != b && ++*u128_map_at(&meetings, MIN((uintptr_t)a, (uintptr_t)b), MAX((uintptr_t)a, (uintptr_t)b)) ==
                          MEETINGS_NEEDED)
            g_hash_table_insert(leaders, (void *)a, (void *)b);
    }
    u128_map_clear(&latest);
    u128_map_clear(&meetings);
    return true;
}

static void move_group(struct candidate_line *from, GHashTable *leaders, const char *leader,
                       struct candidate_line *to) {
    GArray *samples = from->line_samples[METHOD_TIMER];
    unsigned kept = 0;
    for (unsigned i = 0; i < samples->len; i++) {
        struct line_sample sample = g_array_index(samples, struct line_sample, i);
        if (leader_of(leaders, sample.access) != leader) {
            g_array_index(samples, struct line_sample, kept++) = sample;
            continue;
        }
        g_array_append_val(to->line_samples[METHOD_TIMER], sample);
        to->stall_samples += sample.stalled;
    }
    g_array_set_size(samples, kept);
    for (unsigned i = from->accesses->len; i-- > 0;) {
        const struct access *access = from->accesses->pdata[i];
        if (leader_of(leaders, access) != leader)
            continue;
        to->stall_ns += access->stall_ns;
        to->atomic_ns += access->atomic ? access->stall_ns : 0;
        g_ptr_array_add(to->accesses, g_ptr_array_steal_index(from->accesses, i));
    }
    from->stall_samples -= to->stall_samples;
    from->stall_ns -= to->stall_ns;
    from->atomic_ns -= MIN(to->atomic_ns, from->atomic_ns);
}

static struct candidate_line *empty_copy(const struct candidate_line *line) {
    struct candidate_line *copy = candidate_line_new(CANDIDATE_KIND_SPREAD, line->lacks_cpus);
    copy->address = line->address;
    copy->mapping = g_strdup(line->mapping);
    copy->mapping_offset = line->mapping_offset;
    copy->process_samples = line->process_samples;
    for (unsigned i = 0; i < line->pids->count; i++)
        idset_add(copy->pids, line->pids->ids[i]);
    return copy;
}

void spread_split(struct evidence *evidence) {
    for (unsigned i = 0, count = evidence->candidates->len; i < count; i++) {
        struct candidate_line *candidate = evidence->candidates->pdata[i];
        g_autoptr(GHashTable) leaders = g_hash_table_new(NULL, NULL);
        if (!candidate->is_spread || !candidate->accesses->len || !join_functions(candidate, leaders))
            continue;
        const char *kept = leader_of(leaders, candidate->accesses->pdata[0]);
        for (unsigned at = 1; at < candidate->accesses->len;) {
            const char *leader = leader_of(leaders, candidate->accesses->pdata[at]);
            if (leader == kept) {
                at++;
                continue;
            }
            struct candidate_line *part = empty_copy(candidate);
            move_group(candidate, leaders, leader, part);
            g_ptr_array_add(evidence->candidates, part);
        }
    }
}
