#include "query/findings/growth.h"

#include <math.h>

#include "base/order.h"
#include "query/sched/offcpu_stacks.h"

/* Shares of the excess: the least for a finding, for reclaim to be the reason for I/O, and for a complete answer. */
#define FINDING_SHARE 0.15
#define RECLAIM_SHARE 0.03
#define EXPLAINED_SHARE 0.7

/* The least share of the wall time, for a finding and for one that is only possible. */
#define WALL_SHARE 0.03
#define POSSIBLE_WALL_SHARE 0.2

/* A function stands out if it grew so many times more than the other code, and is new if it grew tenfold. */
#define STANDS_OUT 1.35
#define NEW_FUNCTION 10

/* A shared host's speed varies by less than this with no cause that can be seen. */
#define UNIFORM_GROWTH_MIN 0.4

/* Without a baseline: shares of the wall time. */
#define OUTSIDE_SHARE 0.05
#define INSIDE_SHARE 0.2
#define FINDING_MIN_NS (5e6)
#define STALL_NS (100 * NS_PER_MS)

int finding_compare(const void *left, const void *right) {
    const struct finding *a = left, *b = right;
    int order = ORDER_OF(MAX(b->excess_ns, b->lost_ns), MAX(a->excess_ns, a->lost_ns));
    order = order ?: ORDER_OF(b->lost_ns, a->lost_ns) ?: ORDER_OF(a->iteration, b->iteration);
    order = order ?: ORDER_OF(a->item.kind, b->item.kind);
    return order ?: g_strcmp0(a->item.subject, b->item.subject);
}

static bool is_passive(unsigned kind) {
    return kind == FINDING_WAIT || kind == FINDING_SLEEP;
}

static bool is_in_background(const struct time_item *item) {
    return item->background_ns > item->ns / 2;
}

/* Work beside the busy threads delays them only if they wait for it, so it gets only the time that is left. */
static bool takes_rest(const struct time_item *item) {
    return is_passive(item->kind) || (item->kind == FINDING_DISK && is_in_background(item));
}

static bool is_memory_shortage(unsigned kind) {
    return kind >= FINDING_SWAP && kind <= FINDING_MEMORY_LIMIT;
}

static double usual_ns_of(const struct time_item *item, const struct time_profile *usual) {
    const struct time_item *same = time_profile_find(usual, item->kind, item->subject);
    return same ? same->ns : 0;
}

/* Each item that grew, with its growth in `lost_ns`. A thread that is always blocked is blocked for longer in any slow
 * iteration, so a wait must have grown by more than the wall time did, unless no other one grew. */
static GArray *list_growth(const struct time_profile *slow, const struct time_profile *usual, double excess_ns) {
    GArray *all = g_array_new(FALSE, FALSE, sizeof(struct finding));
    unsigned grown_waits = 0;
    FOR_EACH_ITEM (item, slow)
        grown_waits += is_passive(item->kind) && item->ns - usual_ns_of(item, usual) > FINDING_SHARE * excess_ns;
    FOR_EACH_ITEM (item, slow) {
        double usual_ns = usual_ns_of(item, usual), growth_ns = item->ns - usual_ns;
        bool is_new_shortage = is_memory_shortage(item->kind) && usual_ns == 0;
        double chance_ns = item->kind >= FINDING_CODE && item->blocked_ns < item->ns / 2 && !is_new_shortage
                               ? 3 * sqrt(item->ns * slow->period_ns + usual_ns * usual->period_ns)
                               : 0;
        bool is_wait = item->kind == FINDING_LOCK || is_passive(item->kind);
        double beyond_wall_ns = item->ns - usual_ns * slow->wall_ns / usual->wall_ns;
        if (growth_ns <= chance_ns ||
            (is_wait && beyond_wall_ns < 0.02 * excess_ns && !(is_passive(item->kind) && grown_waits == 1)))
            continue;
        bool is_in_doubt = item->kind == CAUSE_COMPILER || (is_passive(item->kind) && is_in_background(item)) ||
                           (is_wait && (!item->subject || beyond_wall_ns < FINDING_SHARE * growth_ns));
        struct finding finding = {*item, 0, growth_ns, usual_ns,
                                  is_in_doubt        ? CONFIDENCE_POSSIBLE
                                  : takes_rest(item) ? CONFIDENCE_LIKELY
                                                     : CONFIDENCE_MEASURED};
        g_array_append_val(all, finding);
    }
    g_array_sort(all, finding_compare);
    return all;
}

static void absorb(struct finding *cause, struct finding *effect) {
    cause->lost_ns += effect->lost_ns;
    effect->lost_ns = 0;
}

/* Reclaim causes faults and reads. Faults, I/O and contention also slow the function that meets them. */
static void fold_effects(GArray *all, double excess_ns) {
    FOR_EACH_FINDING (cause, all) {
        unsigned kind = cause->item.kind;
        bool is_new_shortage = is_memory_shortage(kind) && cause->usual_ns == 0 && cause->lost_ns > 0;
        if (kind <= FINDING_CODE || is_passive(kind) ||
            (cause->lost_ns < RECLAIM_SHARE * excess_ns && !is_new_shortage))
            continue;
        FOR_EACH_FINDING (effect, all) {
            unsigned other = effect->item.kind;
            bool is_same = effect->item.subject == cause->item.subject;
            if (effect != cause &&
                ((is_memory_shortage(kind) && other >= FINDING_FAULTS && other <= kind) ||
                 (kind == FINDING_CONTENTION && other == kind) ||
                 (kind != FINDING_LOCK && other == FINDING_CODE && is_same && effect->lost_ns < 2 * cause->lost_ns)))
                absorb(cause, effect);
        }
    }
}

static double code_ns(const struct time_profile *profile) {
    double ns = 0;
    FOR_EACH_ITEM (item, profile)
        ns += item->kind == FINDING_CODE ? item->ns : 0;
    return ns;
}

/* Leaves the functions that stand out. The rest of the code's growth goes to a neighbour, or into one finding. */
static void judge_code(GArray *all, const struct time_profile *slow, const struct time_profile *usual) {
    double slow_ns = code_ns(slow), usual_ns = code_ns(usual), rest_ns = slow_ns - usual_ns;
    struct finding *neighbour = NULL, *largest = NULL;
    FOR_EACH_FINDING (finding, all)
        neighbour = neighbour ?: finding->item.kind == CAUSE_SHARED_CACHE ? finding : NULL;
    FOR_EACH_FINDING (finding, all) {
        if (finding->item.kind != FINDING_CODE)
            continue;
        double others_ns = usual_ns - finding->usual_ns,
               others_ratio = (slow_ns - finding->item.ns) / MAX(others_ns, 1);
        bool is_new = finding->item.ns > NEW_FUNCTION * finding->usual_ns,
             stands_out = !neighbour && others_ns > 0.1 * usual_ns &&
                          finding->item.ns > STANDS_OUT * MAX(others_ratio, 1) * finding->usual_ns;
        finding->confidence = is_new ? CONFIDENCE_MEASURED : CONFIDENCE_LIKELY;
        if (is_new || stands_out || finding->lost_ns == 0) {
            rest_ns -= finding->item.ns - finding->usual_ns;
            continue;
        }
        finding->lost_ns = 0;
        largest = largest ?: finding;
    }
    if (neighbour) {
        neighbour->lost_ns = CLAMP(rest_ns, 0, neighbour->lost_ns);
    } else if (largest && rest_ns > UNIFORM_GROWTH_MIN * usual_ns) {
        largest->lost_ns = rest_ns;
        largest->is_uniform = largest->item.ns - largest->usual_ns < EXPLAINED_SHARE * rest_ns;
        largest->confidence = CONFIDENCE_POSSIBLE;
    }
}

static double growth_factor(const struct finding *finding) {
    return finding->item.ns / (finding->usual_ns + FINDING_MIN_NS);
}

static int compare_factors(const void *left, const void *right) {
    const struct finding *a = *(void *const *)left, *b = *(void *const *)right;
    return ORDER_OF(growth_factor(b), growth_factor(a)) ?: finding_compare(a, b);
}

/* A background thread waits for as long as the others take. So the wait that grew by the largest factor comes first,
 * and is in doubt if the next one would do as well. */
static void give_rest_to_waits(GArray *all, double rest_ns) {
    g_autoptr(GPtrArray) waits = g_ptr_array_new();
    FOR_EACH_FINDING (finding, all)
        if (takes_rest(&finding->item))
            g_ptr_array_add(waits, finding);
    g_ptr_array_sort(waits, compare_factors);
    for (unsigned i = 0; i < waits->len; i++) {
        struct finding *wait = waits->pdata[i], *next = waits->pdata[MIN(i + 1, waits->len - 1)];
        if (next != wait && MIN(wait->lost_ns, next->lost_ns) > EXPLAINED_SHARE * rest_ns &&
            2 * growth_factor(next) > growth_factor(wait))
            wait->confidence = CONFIDENCE_POSSIBLE;
        wait->lost_ns = CLAMP(rest_ns, 0, wait->lost_ns);
        rest_ns -= wait->lost_ns;
    }
}

/* Threads overlap, so their growth may add up to more than the wall time's. */
static void fit_to_excess(GArray *all, double excess_ns, double running_growth_ns) {
    double roots_ns = 0, largest_ns = 0, off_cpu_ns = 0;
    unsigned largest_kind = 0;
    FOR_EACH_FINDING (finding, all) {
        unsigned kind = finding->item.kind;
        if (kind == FINDING_LOCK || kind == CAUSE_COMPILER || takes_rest(&finding->item))
            continue;
        roots_ns += finding->lost_ns;
        off_cpu_ns += kind < CAUSE_COMPILER ? finding->lost_ns : MIN(finding->lost_ns, finding->item.blocked_ns);
        largest_kind = finding->lost_ns > largest_ns ? kind : largest_kind;
        largest_ns = MAX(largest_ns, finding->lost_ns);
    }
    double scale = MIN(excess_ns / MAX(roots_ns, 1), 1), rest_ns = excess_ns - MAX(running_growth_ns, 0) - off_cpu_ns;
    FOR_EACH_FINDING (finding, all) {
        if (finding->item.kind == CAUSE_COMPILER) {
            finding->lost_ns = CLAMP(excess_ns - roots_ns, 0, finding->lost_ns);
            continue;
        }
        if (finding->item.kind != FINDING_LOCK) {
            finding->lost_ns *= takes_rest(&finding->item) ? 1 : scale;
            continue;
        }
        /* A long wait's sentence names the code that its holder ran. */
        bool is_long =
            finding->item.max_ns >= LONG_WAIT_NS && (double)finding->item.max_ns >= FINDING_SHARE * excess_ns;
        bool is_effect = largest_ns >= EXPLAINED_SHARE * excess_ns && !(is_long && largest_kind == FINDING_CODE) &&
                         finding->item.ns - finding->item.blocked_ns < largest_ns;
        finding->lost_ns = MIN(finding->lost_ns, !is_effect ? excess_ns : is_long ? 0.99 * largest_ns * scale : 0);
        rest_ns -= finding->lost_ns;
    }
    give_rest_to_waits(all, rest_ns);
}

bool growth_rank(const struct time_profile *slow, const struct time_profile *usual, double excess_ns,
                 GArray *findings) {
    g_autoptr(GArray) all = list_growth(slow, usual, excess_ns);
    double running_growth_ns = slow->running_ns - usual->running_ns;
    bool has_changed = running_growth_ns > FINDING_SHARE * excess_ns;
    FOR_EACH_FINDING (finding, all)
        has_changed |= finding->item.kind >= FINDING_CODE && finding->item.blocked_ns < finding->item.ns / 2 &&
                       finding->lost_ns > FINDING_SHARE * excess_ns;
    fold_effects(all, excess_ns);
    judge_code(all, slow, usual);
    fit_to_excess(all, excess_ns, running_growth_ns);
    FOR_EACH_FINDING (finding, all) {
        finding->excess_ns = excess_ns;
        double least_ns =
            (finding->confidence == CONFIDENCE_POSSIBLE ? POSSIBLE_WALL_SHARE : WALL_SHARE) * usual->wall_ns;
        if (finding->lost_ns >= MAX(FINDING_SHARE * excess_ns, MAX(FINDING_MIN_NS, least_ns)))
            g_array_append_vals(findings, finding, 1);
    }
    return has_changed;
}

static double wall_part_ns(const struct time_profile *profile, const struct time_item *item) {
    double cpus = MAX(profile->running_ns / profile->wall_ns, 1);
    double ns = item->kind == CAUSE_GC || item->kind == CAUSE_SAFEPOINT
                    ? item->ns
                    : (item->ns - item->blocked_ns) / cpus + item->blocked_ns / MAX(item->threads, 1);
    return MIN(MAX(ns, MIN((double)item->max_ns, item->ns)), profile->wall_ns);
}

void growth_list_large(const struct time_profile *profile, GArray *findings) {
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct finding));
    FOR_EACH_ITEM (item, profile)
        if (item->kind != FINDING_CODE && item->kind != CAUSE_COMPILER && item->kind != CAUSE_CLASS_LOADER &&
            (!is_passive(item->kind) || (item->chain_kind && item->max_ns >= STALL_NS)))
            g_array_append_vals(all, &(struct finding){*item, 0, wall_part_ns(profile, item), -1, CONFIDENCE_MEASURED},
                                1);
    g_array_sort(all, finding_compare);
    fold_effects(all, profile->wall_ns);
    FOR_EACH_FINDING (finding, all) {
        bool is_outside = cause_is_outside((enum cause_kind)MIN(finding->item.kind, CAUSE_GC)) ||
                          finding->item.kind == CAUSE_SHARED_CACHE;
        finding->lost_ns = MIN(finding->lost_ns, profile->wall_ns);
        if (finding->lost_ns >=
                MAX((is_outside && finding->item.kind != CAUSE_RINGSIDE ? OUTSIDE_SHARE : INSIDE_SHARE) *
                        profile->wall_ns,
                    is_outside ? FINDING_MIN_NS : LONG_WAIT_NS) ||
            (!is_outside && finding->item.max_ns >= STALL_NS && finding->lost_ns >= STALL_NS))
            g_array_append_vals(findings, finding, 1);
    }
}

/* A wait that is far longer than the time that nothing else fills is that of an idle thread. */
void growth_list_all(const struct time_profile *profile, unsigned most, GArray *findings) {
    double idle_ns = profile->wall_ns;
    FOR_EACH_ITEM (item, profile)
        idle_ns -= is_passive(item->kind) ? 0 : wall_part_ns(profile, item);
    FOR_EACH_ITEM (item, profile)
        if (wall_part_ns(profile, item) >= 0.02 * profile->wall_ns &&
            (!is_passive(item->kind) || wall_part_ns(profile, item) <= 2 * idle_ns + 0.1 * profile->wall_ns))
            g_array_append_vals(findings,
                                &(struct finding){*item, 0, wall_part_ns(profile, item), -1, CONFIDENCE_MEASURED}, 1);
    g_array_sort(findings, finding_compare);
    g_array_set_size(findings, MIN(findings->len, most));
}
