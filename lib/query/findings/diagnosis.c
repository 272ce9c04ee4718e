#include "query/findings/diagnosis.h"

#include <math.h>

#include "base/order.h"
#include "query/sched/earlier_runs.h"
#include "query/sched/explain.h"
#include "query/sched/offcpu_stacks.h"

/* Slow is so much over the median, and so many median absolute deviations. Two values have no deviation. */
#define SLOW_SHARE 0.05
#define SLOW_SHARE_OF_PAIR 0.2
#define SLOW_DEVIATIONS 3

/* Where the wall time shows nothing, growth by this share is taken to be usual. */
#define USUAL_SPREAD 0.5

enum {
    SLOW_READ_MAX = 5,
    SLOW_READ_BRIEF = 3,
    USUAL_READ_MAX = 3,
    DISTURBED_LISTED_MAX = 3,
    BREAKDOWN_MAX = 8
};

struct search {
    struct request request;
    const struct explanation *explanation;
    struct diagnosis *diagnosis;
};

static int compare_numbers(const void *left, const void *right) {
    return ORDER_OF(*(const double *)left, *(const double *)right);
}

struct norm {
    double median, limit; /* of the excess */
};

static struct norm norm_of(double *values, unsigned count, double least_ns) {
    qsort(values, count, sizeof *values, compare_numbers);
    double median = values[(count - 1) / 2];
    for (unsigned i = 0; i < count; i++)
        values[i] = fabs(values[i] - median);
    qsort(values, count, sizeof *values, compare_numbers);
    return (struct norm){median, MAX(SLOW_DEVIATIONS * values[(count - 1) / 2], least_ns)};
}

static GPtrArray *profile_list_new(void) {
    return g_ptr_array_new_with_free_func((GDestroyNotify)time_profile_free);
}

static struct time_profile *read_iteration(const struct search *search, const struct explained_iteration *iteration,
                                           bool is_usual) {
    struct request request = search->request;
    request.selection.iteration = iteration->number;
    request.waits.skips_chains = is_usual;
    return time_profile_read(&request, search->explanation, iteration, 1);
}

static void label_findings(GArray *findings, unsigned first, const struct explained_iteration *iteration,
                           bool is_of_iteration) {
    for (struct finding *finding = (struct finding *)(void *)findings->data + first;
         finding < (struct finding *)(void *)findings->data + findings->len; finding++) {
        finding->iteration = is_of_iteration ? iteration->number : 0;
        if (finding->item.kind == CAUSE_SHARED_CACHE)
            finding->confidence = iteration->is_neighbour_confirmed ? CONFIDENCE_LIKELY : CONFIDENCE_POSSIBLE;
    }
}

struct ranked_iteration {
    struct explained_iteration *iteration;
    double excess_ns; /* 0 unless it is slow */
    double distance_ns;
};

static int compare_ranks(const void *left, const void *right) {
    const struct ranked_iteration *a = left, *b = right;
    int order = ORDER_OF(b->excess_ns, a->excess_ns) ?: ORDER_OF(b->distance_ns, a->distance_ns);
    return order ?: ORDER_OF(a->iteration->number, b->iteration->number);
}

/* The slow ones first, and the most typical last. An iteration of a fixed length is slow by its long waits. */
static GArray *rank_iterations(GArray *iterations) {
    GArray *ranks = g_array_new(FALSE, FALSE, sizeof(struct ranked_iteration));
    g_autofree double *walls = g_new(double, iterations->len), *waits = g_new(double, iterations->len);
    FOR_EACH_ITERATION (iteration, iterations) {
        if (iteration->is_cut)
            continue;
        walls[ranks->len] = (double)iteration->wall_ns;
        waits[ranks->len] = (double)iteration->span->long_waits_ns;
        g_array_append_vals(ranks, &(struct ranked_iteration){iteration}, 1);
    }
    if (!ranks->len)
        return ranks;
    struct norm wall = norm_of(walls, ranks->len, 5 * NS_PER_MS), waiting = norm_of(waits, ranks->len, LONG_WAIT_NS);
    double least_ns = (ranks->len > 2 ? SLOW_SHARE : SLOW_SHARE_OF_PAIR) * wall.median;
    for (struct ranked_iteration *rank = (void *)ranks->data, *end = rank + ranks->len; rank < end; rank++) {
        double wall_ns = (double)rank->iteration->wall_ns - wall.median,
               waits_ns = (double)rank->iteration->span->long_waits_ns - waiting.median;
        rank->excess_ns = wall_ns > MAX(wall.limit, least_ns)       ? wall_ns
                          : waits_ns > MAX(waiting.limit, least_ns) ? MIN(waits_ns, wall.median)
                                                                    : 0;
        rank->distance_ns = fabs(wall_ns) + (double)rank->iteration->noise_ns;
    }
    g_array_sort(ranks, compare_ranks);
    return ranks;
}

static void set_excess(struct excess *excess, const GArray *findings, unsigned first) {
    for (unsigned i = first; i < findings->len; i++) {
        const struct finding *finding = &g_array_index(findings, struct finding, i);
        if (finding->item.kind >= FINDING_CODE && finding->item.blocked_ns < finding->item.ns / 2 &&
            !finding->is_uniform && finding->lost_ns > (double)excess->grown_ns) {
            excess->grown_function = finding->item.subject;
            excess->grown_ns = llround(finding->lost_ns);
        }
    }
}

/* Returns whether any was slow. A slow one that is read is marked by `has_profiles`. */
static bool compare_iterations(const struct search *search, const GArray *ranks, uint64_t only) {
    const struct ranked_iteration *all = (const void *)ranks->data;
    GArray *findings = search->diagnosis->findings;
    g_autoptr(time_profile) usual = NULL;
    unsigned most = search->request.explain.is_brief ? SLOW_READ_BRIEF : SLOW_READ_MAX;
    for (unsigned i = 0; i < ranks->len && all[i].excess_ns > 0 && most; i++) {
        if (only && only != all[i].iteration->number)
            continue;
        most--;
        g_autoptr(GPtrArray) profiles = profile_list_new();
        for (unsigned at = ranks->len; !usual && profiles->len < USUAL_READ_MAX && all[--at].excess_ns == 0;)
            g_ptr_array_add(profiles, read_iteration(search, all[at].iteration, true));
        if (!usual && !profiles->len)
            return false;
        usual = usual ?: time_profile_median(profiles);
        g_autoptr(time_profile) slow = read_iteration(search, all[i].iteration, false);
        unsigned first = findings->len;
        struct excess *excess = &all[i].iteration->excess;
        excess->has_changed = growth_rank(slow, usual, all[i].excess_ns, findings);
        excess->has_profiles = true;
        excess->has_samples = slow->period_ns > 0 && usual->period_ns > 0;
        label_findings(findings, first, all[i].iteration, true);
        set_excess(excess, findings, first);
    }
    return usual;
}

static struct time_profile *read_whole(const struct request *request, const struct explanation *explanation) {
    return time_profile_read(request, explanation, (const void *)explanation->iterations->data,
                             explanation->iterations->len);
}

static double median_wall_ns(const struct explanation *explanation) {
    g_autoptr(GArray) walls = g_array_new(FALSE, FALSE, sizeof(double));
    FOR_EACH_ITERATION (iteration, explanation->iterations)
        g_array_append_vals(walls, &(double){(double)iteration->wall_ns}, 1);
    return norm_of((void *)walls->data, walls->len, 0).median;
}

/* Between stretches of equal length, the largest growth of a kind from `first` on stands for the excess. */
static double largest_growth_ns(const struct time_profile *slow, const struct time_profile *usual, unsigned first) {
    double most_ns = 0;
    FOR_EACH_ITEM (item, slow) {
        const struct time_item *same = time_profile_find(usual, item->kind, item->subject);
        if (item->kind >= first && (item->kind < FINDING_WAIT || item->chain_kind))
            most_ns = MAX(most_ns, item->ns - (same ? same->ns : 0) * (1 + USUAL_SPREAD));
    }
    return most_ns > SLOW_SHARE * slow->wall_ns ? MIN(most_ns, slow->wall_ns) : 0;
}

/* A run of a fixed length is no slower than earlier ones, whatever it met. */
static bool has_large_item(const struct time_profile *profile) {
    g_autoptr(GArray) large = g_array_new(FALSE, FALSE, sizeof(struct finding));
    growth_list_large(profile, large);
    return large->len;
}

/* Returns whether there were earlier runs. */
static bool compare_runs(const struct search *search, const struct time_profile *slow) {
    g_autoptr(GPtrArray) earlier = explain_earlier_runs(&search->request, search->explanation->plan);
    if (!earlier->len)
        return false;
    search->diagnosis->baseline = BASELINE_RUNS;
    g_autofree double *walls = g_new(double, earlier->len);
    for (unsigned i = 0; i < earlier->len; i++)
        walls[i] = median_wall_ns(earlier->pdata[i]);
    struct norm wall = norm_of(walls, earlier->len, 5 * NS_PER_MS);
    double excess_ns = median_wall_ns(search->explanation) - wall.median;
    bool is_timed = run_is_timed(search->explanation->plan->run),
         is_slower = !is_timed && excess_ns > MAX(wall.limit, SLOW_SHARE * wall.median);
    if (!is_slower && !is_timed && !has_large_item(slow))
        return true;
    g_autoptr(GPtrArray) profiles = profile_list_new();
    for (unsigned i = 0; i < MIN(earlier->len, USUAL_READ_MAX); i++) {
        const struct explanation *run = earlier->pdata[i];
        struct request request = earlier_run_request(&search->request, run->plan->run->id);
        struct time_profile *profile = read_whole(&request, run);
        time_profile_scale(profile, is_timed ? slow->wall_ns / MAX(profile->wall_ns, 1) : 1);
        g_ptr_array_add(profiles, profile);
    }
    g_autoptr(time_profile) usual = time_profile_median(profiles);
    excess_ns = is_slower ? excess_ns : largest_growth_ns(slow, usual, is_timed ? 0 : FINDING_LOCK);
    unsigned first = search->diagnosis->findings->len;
    if (excess_ns > 0)
        growth_rank(slow, usual, excess_ns, search->diagnosis->findings);
    label_findings(search->diagnosis->findings, first, (const void *)search->explanation->iterations->data, false);
    return true;
}

static bool compare_with_before(const struct search *search, const struct time_profile *slow) {
    const struct query_plan *plan = search->explanation->plan;
    struct request request = search->request;
    if (request.selection.since_ns == INT64_MIN)
        return false;
    request.selection.until_ns = request.selection.since_ns;
    request.selection.since_ns -= plan->end_ns - plan->start_ns;
    request.waits.skips_chains = true;
    g_autoptr(answer) unused = answer_new();
    g_autoptr(explanation) before = NULL;
    const struct explained_iteration *now = (const void *)search->explanation->iterations->data;
    if (explain_analyze(&request, unused, &before, NULL) != 0 || !before->iterations->len)
        return false;
    const struct explained_iteration *then = (const void *)before->iterations->data;
    if (!then->thread_count || 2 * then->wall_ns < now->wall_ns)
        return false;
    g_autoptr(time_profile) usual = read_whole(&request, before);
    time_profile_scale(usual, slow->wall_ns / usual->wall_ns);
    double excess_ns = largest_growth_ns(slow, usual, 0);
    if (excess_ns > 0)
        growth_rank(slow, usual, excess_ns, search->diagnosis->findings);
    search->diagnosis->baseline = BASELINE_BEFORE;
    return true;
}

static bool has_finding(const GArray *findings, const struct finding *wanted, unsigned count) {
    for (unsigned i = 0; i < count; i++) {
        const struct finding *finding = &g_array_index(findings, struct finding, i);
        if ((!finding->iteration || finding->iteration == wanted->iteration) &&
            finding->item.kind == wanted->item.kind && finding->item.subject == wanted->item.subject)
            return true;
    }
    return false;
}

/* What came from outside is a finding even if the baseline had it too. One cause is listed for its worst iterations. */
static void add_disturbances(const struct search *search, uint64_t only) {
    GArray *findings = search->diagnosis->findings;
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct finding));
    FOR_EACH_ITERATION (iteration, search->explanation->iterations) {
        if (iteration->verdict != VERDICT_DISTURBED || (only && only != iteration->number))
            continue;
        g_autoptr(time_profile) causes = time_profile_of_causes(search->explanation, iteration);
        unsigned first = all->len;
        growth_list_large(causes, all);
        label_findings(all, first, iteration, true);
    }
    g_array_sort(all, finding_compare);
    unsigned count = findings->len;
    FOR_EACH_FINDING (finding, all) {
        const struct explained_iteration *iteration = (const void *)search->explanation->iterations->data;
        while (iteration->number != finding->iteration)
            iteration++;
        /* A comparison of profiles has already given the neighbour its part. */
        bool is_judged = finding->item.kind == CAUSE_SHARED_CACHE && iteration->excess.has_profiles;
        if (cause_is_outside((enum cause_kind)finding->item.kind) && !is_judged &&
            findings->len < count + DISTURBED_LISTED_MAX && !has_finding(findings, finding, count))
            g_array_append_vals(findings, finding, 1);
    }
}

/* `typical` stands for a run that has slow iterations; else it is NULL. */
static void compare_whole(const struct search *search, const struct explained_iteration *typical) {
    const struct explanation *explanation = search->explanation;
    struct diagnosis *diagnosis = search->diagnosis;
    g_autoptr(time_profile) whole =
        typical ? read_iteration(search, typical, false) : read_whole(&search->request, explanation);
    bool is_compared = explanation->plan->run ? compare_runs(search, whole) : compare_with_before(search, whole);
    if (typical || diagnosis->findings->len)
        return;
    if (!is_compared && diagnosis->baseline == BASELINE_NONE)
        growth_list_large(whole, diagnosis->findings);
    label_findings(diagnosis->findings, 0, (const void *)explanation->iterations->data,
                   explanation->iterations->len == 1);
    growth_list_all(whole, BREAKDOWN_MAX, diagnosis->breakdown);
}

static void find_causes(const struct search *search) {
    uint64_t only = search->request.selection.iteration;
    g_autoptr(answer) unused = answer_new();
    g_autoptr(explanation) run = NULL;
    struct search of_run = *search;
    of_run.request.selection.iteration = 0;
    if (only && explain_analyze(&of_run.request, unused, &run, NULL) == 0)
        of_run.explanation = run;
    g_autoptr(GArray) ranks = rank_iterations(of_run.explanation->iterations);
    bool has_slow = compare_iterations(&of_run, ranks, only);
    search->diagnosis->baseline = ranks->len > 2 || has_slow ? BASELINE_ITERATIONS : BASELINE_NONE;
    if (!search->request.explain.is_brief && !(only && has_slow))
        compare_whole(search,
                      has_slow ? g_array_index(ranks, struct ranked_iteration, ranks->len - 1).iteration : NULL);
    add_disturbances(&of_run, only);
}

struct diagnosis *diagnosis_make(const struct request *request, struct explanation *explanation) {
    struct diagnosis *diagnosis = g_new0(struct diagnosis, 1);
    diagnosis->findings = g_array_new(FALSE, FALSE, sizeof(struct finding));
    diagnosis->breakdown = g_array_new(FALSE, FALSE, sizeof(struct finding));
    struct search search = {*request, explanation, diagnosis};
    search.request.selection.pids = explanation->subject ?: request->selection.pids;
    search.request.selection.all_tasks = false;
    search.request.buckets = (struct time_buckets){0};
    search.request.prefers_summary = explanation->plan->has_summary;
    g_autoptr(answer) unused = answer_new();
    g_autoptr(symbolizer) symbolizer = NULL;
    if (!explanation->iterations->len ||
        symbolizer_new(request, SYMBOLIZE_OWN_LINES, explanation->plan->store, unused, &symbolizer, NULL) != 0)
        return diagnosis;
    search.request.symbolizer = symbolizer;
    find_causes(&search);
    g_array_sort(diagnosis->findings, finding_compare);
    return diagnosis;
}

void diagnosis_free(struct diagnosis *diagnosis) {
    if (!diagnosis)
        return;
    g_array_unref(diagnosis->findings);
    g_array_unref(diagnosis->breakdown);
    g_free(diagnosis);
}
