#include "query/contention/findings.h"

#include "base/order.h"
#include "query/contention/advice.h"

#define TIME_SHARE_MIN 0.005

enum {
    PAGE_BYTES = 4096,
    BUFFER_LINES_MAX = 16
};

static uint32_t first_pid(const struct candidate_line *line) {
    return line->pids->count ? line->pids->ids[0] : 0;
}

/* The program's lines explain more than the kernel's, and so does one whose kind is known. */
static int compare_lines(const void *left, const void *right) {
    const struct contended_line *a = left, *b = right;
    int order = ORDER_OF(candidate_line_is_in_kernel(a->evidence), candidate_line_is_in_kernel(b->evidence));
    order = order ?: ORDER_OF(a->sharing.sharing == SHARING_UNKNOWN_KIND, b->sharing.sharing == SHARING_UNKNOWN_KIND);
    order = order ?: ORDER_OF(b->evidence->stall_ns, a->evidence->stall_ns);
    order = order ?: ORDER_OF(b->evidence->hitm, a->evidence->hitm);
    order = order ?: ORDER_OF(a->evidence->address, b->evidence->address);
    return order ?: ORDER_OF(first_pid(a->evidence), first_pid(b->evidence));
}

/* A sample may have waited for several lines. Its time goes to the first, and `booked` has those whose time is given.
 */
static void add_pending_time(struct candidate_line *line, GHashTable *contended, struct u128_map *booked) {
    for (unsigned i = 0; i < line->line_samples[METHOD_TIMER]->len; i++) {
        struct line_sample *sample = &g_array_index(line->line_samples[METHOD_TIMER], struct line_sample, i);
        if (!sample->stalled && (!sample->is_pending || g_hash_table_contains(contended, sample->locked_line)))
            continue;
        bool is_first = !(*u128_map_at(booked, (uint64_t)sample->time_ns, sample->thread))++;
        int64_t ns = ((int64_t)is_first - sample->stalled) * sample->period_ns;
        sample->access->stall_ns = MAX(sample->access->stall_ns + ns, 0);
        line->stall_ns += ns;
        line->pending_ns += sample->stalled ? 0 : ns;
        line->stall_samples += !sample->stalled;
        sample->stalled = is_first;
    }
}

void findings_add_pending_time(GArray *lines) {
    g_autoptr(GHashTable) contended = g_hash_table_new(NULL, NULL);
    struct u128_map booked = {0};
    for (unsigned i = 0; i < lines->len; i++)
        g_hash_table_add(contended, g_array_index(lines, struct contended_line, i).evidence);
    g_array_sort(lines, compare_lines);
    for (unsigned i = 0; i < lines->len; i++) {
        const struct contended_line *line = &g_array_index(lines, struct contended_line, i);
        add_pending_time(line->evidence, contended, &booked);
        if (line->sharing.method == METHOD_TIMER &&
            (double)line->evidence->stall_samples < TIME_SHARE_MIN * (double)line->evidence->process_samples)
            g_array_remove_index(lines, i--);
    }
    u128_map_clear(&booked);
}

/* The lines of a buffer that is handed over may each have too few samples to show that. */
void findings_remove_buffers(GArray *lines, const GPtrArray *candidates) {
    for (unsigned i = lines->len; i-- > 0;) {
        const struct candidate_line *line = g_array_index(lines, struct contended_line, i).evidence;
        const struct source_location *location = source_location_outermost(advice_main_access(line)->location);
        g_autoptr(GArray) samples = g_array_new(FALSE, FALSE, sizeof(struct line_sample));
        unsigned count = 0;
        for (unsigned j = 0; !line->is_spread && j < candidates->len && count < BUFFER_LINES_MAX; j++) {
            const struct candidate_line *other = candidates->pdata[j];
            if (other->is_spread || !other->accesses->len ||
                other->address / PAGE_BYTES != line->address / PAGE_BYTES ||
                (line->pids->count && !idset_contains(other->pids, line->pids->ids[0])) ||
                source_location_outermost(advice_main_access(other)->location)->function != location->function)
                continue;
            g_array_append_vals(samples, other->line_samples[METHOD_TIMER]->data,
                                other->line_samples[METHOD_TIMER]->len);
            count++;
        }
        g_array_sort(samples, line_sample_compare_times);
        if (count > 1 && sharing_is_by_turns(samples))
            g_array_remove_index(lines, i);
    }
}

/* A group of lines, with how much of it is of each kind. */
struct finding {
    struct contended_line line;
    uint32_t pid; /* only the lines of this process are counted */
    double false_part, true_part;
};

static bool is_same_line(const struct source_location *a, const struct source_location *b) {
    return a->function == b->function && a->file == b->file && a->line == b->line;
}

static bool is_same_code(const struct access *a, const struct access *b) {
    return is_same_line(a->location, b->location) && a->write == b->write && g_strcmp0(a->variable, b->variable) == 0 &&
           g_strcmp0(a->type, b->type) == 0;
}

/* One at the same offset, if there is one. */
static struct access *find_like(const struct candidate_line *line, const struct access *access) {
    struct access *found = NULL;
    for (unsigned i = 0; i < line->accesses->len; i++) {
        struct access *known = line->accesses->pdata[i];
        found = is_same_code(known, access) && (!found || known->offset == access->offset) ? known : found;
    }
    return found;
}

/* The kernel's line may follow from the program's, as a futex's does from a mutex. */
static bool is_same_fault(const struct contended_line *finding, const struct contended_line *line) {
    const struct candidate_line *first = finding->evidence, *other = line->evidence;
    const struct access *chief = advice_main_access(other);
    if (candidate_line_is_in_kernel(first) == candidate_line_is_in_kernel(other))
        return finding->sharing.sharing == line->sharing.sharing || line->sharing.sharing == SHARING_UNKNOWN_KIND
                   ? find_like(first, chief) != NULL
                   : is_same_code(advice_main_access(first), chief);
    for (unsigned i = 0; i < first->accesses->len; i++) {
        const struct access *access = first->accesses->pdata[i];
        if (access->atomic && access->library_location && is_same_line(access->location, chief->location))
            return true;
    }
    return false;
}

static void add_line(struct contended_line *into, uint32_t pid, const struct contended_line *line) {
    struct candidate_line *sum = into->evidence;
    const struct candidate_line *more = line->evidence;
    into->sharing.pairs += line->sharing.pairs;
    if (candidate_line_is_in_kernel(sum) == candidate_line_is_in_kernel(more) &&
        (!more->pids->count || more->pids->ids[0] == pid))
        into->sharing.lines += line->sharing.lines;
    for (unsigned i = 0; i < more->pids->count; i++)
        idset_add(sum->pids, more->pids->ids[i]);
    sum->stall_samples += more->stall_samples;
    sum->stall_ns += more->stall_ns;
    sum->atomic_ns += more->atomic_ns;
    sum->pending_ns += more->pending_ns;
    sum->loads += more->loads;
    sum->stores += more->stores;
    sum->hitm += more->hitm;
    for (enum method method = 0; method < METHOD_COUNT; method++)
        g_array_append_vals(sum->line_samples[method], more->line_samples[method]->data,
                            more->line_samples[method]->len);
    for (unsigned i = 0; i < more->accesses->len; i++) {
        const struct access *access = more->accesses->pdata[i];
        struct access *like = find_like(sum, access);
        if (!like)
            continue;
        like->samples += access->samples;
        like->stall_ns += access->stall_ns;
        like->watchpoint_hits += access->watchpoint_hits;
        like->hitm += access->hitm;
    }
}

void findings_merge(GArray *lines) {
    g_autoptr(GArray) array = g_array_sized_new(FALSE, TRUE, sizeof(struct finding), lines->len + 1);
    struct finding *findings = (void *)array->data, *end = findings;
    g_array_sort(lines, compare_lines);
    for (unsigned i = 0; i < lines->len; i++) {
        struct contended_line *line = &g_array_index(lines, struct contended_line, i);
        struct finding *finding = findings;
        while (finding < end && !is_same_fault(&finding->line, line))
            finding++;
        if (finding == end)
            *end++ = (struct finding){*line, first_pid(line->evidence)};
        else
            add_line(&finding->line, finding->pid, line);
        finding->false_part += (double)contended_line_votes(line, SHARING_FALSE);
        finding->true_part += (double)contended_line_votes(line, SHARING_TRUE);
    }
    g_array_set_size(lines, 0);
    for (struct finding *finding = findings; finding < end; finding++) {
        finding->line.sharing.sharing = sharing_kind_of_parts(finding->false_part, finding->true_part);
        g_array_append_val(lines, finding->line);
    }
}
