#include "rollup/stack_sample.h"

#include <math.h>
#include <stdlib.h>

#include "base/order.h"

/* Sums of at least this share of all the time are calibrated. Those from PRIORITY_SHARE up go last, and so win. */
#define CALIBRATED_SHARE 0.005
#define PRIORITY_SHARE 0.009
#define TOLERANCE 0.001 /* of a sum */
#define REPAIR_TOLERANCE 0.004

enum {
    ROUNDS = 150,
    PRIORITY_ROUNDS = 100,
    EXTRA_STACKS_PER_SUM = 2,
    REPAIRS = 12
};

struct candidate {
    struct rollup_stack stack;
    int64_t function; /* its self time's */
    double weight;    /* in the sample; 0 if it is left out */
    bool is_exact;    /* heavy enough to be kept as it is */
};

/* A sum that a query can ask for, such as a function's total time. */
enum sum_kind {
    SUM_TASK,
    SUM_SELF,
    SUM_INLINED_SELF,
    SUM_LINE,
    SUM_TOTAL
};

struct sum {
    enum sum_kind kind;
    double ns, light_ns; /* of all stacks, and of those that are not exact */
    const struct candidate *last;
    GPtrArray *members; /* if it is calibrated: the light stacks that count towards it */
    GPtrArray *picked;  /* those of them that are in the sample */
    double error;       /* its share that the last fit corrected */
};

struct sampler {
    const struct rollup_set *set;
    struct candidate *all, *end;
    double total_ns, threshold_ns;
    bool keeps_totals;
    struct u128_map numbers;
    GArray *sums;
};

static double weight_of(const struct candidate *candidate) {
    return (double)MAX(candidate->stack.weight_ns, 1);
}

static struct rollup_location outermost(const struct rollup_set *set, int64_t id) {
    struct rollup_location location = rollup_location(set, id);
    while (location.outer)
        location = rollup_location(set, location.outer);
    return location;
}

static int compare_candidates(const void *left, const void *right) {
    const struct candidate *a = left, *b = right;
    return ORDER_OF(a->stack.task, b->stack.task) ?: ORDER_OF(a->function, b->function) ?: ORDER_OF(a->stack.node, b->stack.node);
}

/* The weight from which stacks are kept exactly, such that `count` are expected in all. */
static double find_threshold(const struct sampler *sampler, unsigned count) {
    double threshold = sampler->total_ns / count;
    for (unsigned heavy = 0, before = 1; heavy != before;) {
        double light_ns = 0;
        before = heavy;
        heavy = 0;
        for (const struct candidate *candidate = sampler->all; candidate < sampler->end; candidate++) {
            heavy += weight_of(candidate) >= threshold;
            light_ns += weight_of(candidate) >= threshold ? 0 : weight_of(candidate);
        }
        if (heavy < count)
            threshold = MIN(threshold, light_ns / (count - heavy));
    }
    return threshold;
}

/* Systematic sampling: a light stack is picked with a chance in proportion to its weight. */
static void pick(const struct sampler *sampler, double offset) {
    for (struct candidate *candidate = sampler->all; candidate < sampler->end; candidate++) {
        candidate->is_exact = weight_of(candidate) >= sampler->threshold_ns;
        offset += candidate->is_exact ? 0 : weight_of(candidate) / sampler->threshold_ns;
        candidate->weight = candidate->is_exact ? weight_of(candidate) : offset >= 1 ? sampler->threshold_ns : 0;
        offset -= offset >= 1;
    }
}

typedef void sum_visitor(struct sum *sum, struct candidate *candidate);

static void visit_sum(struct sampler *sampler, enum sum_kind kind, int64_t a, int64_t b, struct candidate *candidate,
                      sum_visitor *visit) {
    uint32_t *number = u128_map_at(&sampler->numbers, (uint64_t)a << 8 | kind, (uint64_t)b);
    *number = *number ?: g_array_append_vals(sampler->sums, &(struct sum){kind}, 1)->len;
    struct sum *sum = &g_array_index(sampler->sums, struct sum, *number - 1);
    if (sum->last != candidate) /* recursion counts once */
        visit(sum, candidate);
    sum->last = candidate;
}

static void visit_sums(struct sampler *sampler, sum_visitor *visit) {
    const struct rollup_set *set = sampler->set;
    for (unsigned i = 0; i < sampler->sums->len; i++)
        g_array_index(sampler->sums, struct sum, i).last = NULL;
    for (struct candidate *candidate = sampler->all; candidate < sampler->end; candidate++) {
        int64_t leaf_id = rollup_node(set, candidate->stack.node).location;
        struct rollup_location leaf = rollup_location(set, leaf_id);
        visit_sum(sampler, SUM_TASK, candidate->stack.task, 0, candidate, visit);
        visit_sum(sampler, SUM_SELF, candidate->function, leaf.module, candidate, visit);
        if (!sampler->keeps_totals)
            continue;
        visit_sum(sampler, SUM_INLINED_SELF, leaf.function, leaf.module, candidate, visit);
        if (leaf.file)
            visit_sum(sampler, SUM_LINE, leaf.file, leaf.line, candidate, visit);
        for (int64_t node = candidate->stack.node; node; node = rollup_node(set, node).parent)
            for (int64_t id = rollup_node(set, node).location; id; id = rollup_location(set, id).outer)
                visit_sum(sampler, SUM_TOTAL, rollup_location(set, id).function, rollup_location(set, id).module,
                          candidate, visit);
    }
}

static void add_weight(struct sum *sum, struct candidate *candidate) {
    sum->ns += weight_of(candidate);
    sum->light_ns += candidate->is_exact ? 0 : weight_of(candidate);
}

static void add_member(struct sum *sum, struct candidate *candidate) {
    if (sum->members && !candidate->is_exact)
        g_ptr_array_add(sum->members, candidate);
}

/* Adds about `count` more of a sum's stacks to the sample, spread over those that are not in it. */
static void pick_more(const struct sum *sum, unsigned count) {
    double unpicked_ns = 0;
    for (unsigned i = 0; i < sum->members->len; i++) {
        const struct candidate *member = sum->members->pdata[i];
        unpicked_ns += member->weight == 0 ? weight_of(member) : 0;
    }
    double passed_ns = 0, step_ns = unpicked_ns / count, next_ns = step_ns / 2;
    for (unsigned i = 0; i < sum->members->len; i++) {
        struct candidate *member = sum->members->pdata[i];
        passed_ns += member->weight == 0 ? weight_of(member) : 0;
        if (passed_ns >= next_ns && member->weight == 0) {
            member->weight = weight_of(member);
            next_ns += step_ns;
        }
    }
}

static void list_picked(const struct sum *sum) {
    g_ptr_array_set_size(sum->picked, 0);
    for (unsigned i = 0; i < sum->members->len; i++)
        if (((struct candidate *)sum->members->pdata[i])->weight > 0)
            g_ptr_array_add(sum->picked, sum->members->pdata[i]);
}

/* A sum can be calibrated only if the sample has stacks of it. */
static void ensure_members(const struct sum *sum) {
    unsigned wanted = sum->kind == SUM_TASK ? 1 : EXTRA_STACKS_PER_SUM;
    list_picked(sum);
    if (sum->picked->len < wanted)
        pick_more(sum, wanted - sum->picked->len);
}

/* Scales a sum's stacks to its true value. Returns whether it was further off than the tolerance. */
static bool fit(struct sum *sum) {
    double ns = 0;
    for (unsigned i = 0; i < sum->picked->len; i++)
        ns += ((struct candidate *)sum->picked->pdata[i])->weight;
    for (unsigned i = 0; i < sum->picked->len; i++) {
        struct candidate *member = sum->picked->pdata[i];
        member->weight = MAX(member->weight * sum->light_ns / ns, 1);
    }
    sum->error = fabs(ns - sum->light_ns) / sum->ns;
    return sum->error > TOLERANCE;
}

/* Iterative proportional fitting. The tasks come last in each round, so that their sums end up exact. */
static void calibrate(const struct sampler *sampler, double least_share, unsigned rounds) {
    g_autoptr(GPtrArray) sums = g_ptr_array_new();
    for (int is_task = 0; is_task < 2; is_task++) {
        for (unsigned i = 0; i < sampler->sums->len; i++) {
            struct sum *sum = &g_array_index(sampler->sums, struct sum, i);
            if (sum->members && (sum->kind == SUM_TASK) == is_task &&
                (is_task || sum->ns >= least_share * sampler->total_ns)) {
                list_picked(sum);
                g_ptr_array_add(sums, sum);
            }
        }
    }
    for (bool is_off = true; is_off && rounds > 0; rounds--) {
        is_off = false;
        for (unsigned i = 0; i < sums->len; i++)
            is_off |= fit(sums->pdata[i]);
    }
}

/* Two sums cannot both be fitted while the sample has the same few stacks of each. Returns whether any were added. */
static bool repair(const struct sampler *sampler, unsigned count) {
    bool is_off = false;
    for (unsigned i = 0; i < sampler->sums->len; i++) {
        const struct sum *sum = &g_array_index(sampler->sums, struct sum, i);
        if (sum->members && sum->ns >= PRIORITY_SHARE * sampler->total_ns && sum->error > REPAIR_TOLERANCE) {
            pick_more(sum, count);
            is_off = true;
        }
    }
    return is_off;
}

static void adjust_weights(struct sampler *sampler) {
    visit_sums(sampler, add_weight);
    struct sum *sums = (void *)sampler->sums->data, *end = sums + sampler->sums->len;
    for (struct sum *sum = sums; sum < end; sum++) {
        if (sum->light_ns > 0 && (sum->kind == SUM_TASK || sum->ns >= CALIBRATED_SHARE * sampler->total_ns)) {
            sum->members = g_ptr_array_new();
            sum->picked = g_ptr_array_new();
        }
    }
    visit_sums(sampler, add_member);
    for (struct sum *sum = sums; sum < end; sum++)
        if (sum->members)
            ensure_members(sum);
    calibrate(sampler, CALIBRATED_SHARE, ROUNDS);
    calibrate(sampler, PRIORITY_SHARE, PRIORITY_ROUNDS);
    for (unsigned i = 0; i < REPAIRS && repair(sampler, EXTRA_STACKS_PER_SUM + i); i++)
        calibrate(sampler, PRIORITY_SHARE, PRIORITY_ROUNDS);
    for (struct sum *sum = sums; sum < end; sum++) {
        g_clear_pointer(&sum->members, g_ptr_array_unref);
        g_clear_pointer(&sum->picked, g_ptr_array_unref);
    }
}

/* Takes all of one task's stacks. The light ones' counts are divided among those picked, in proportion to weight. */
static void add_task(const struct candidate *first, const struct candidate *end, struct rollup *into) {
    struct rollup_stack left = {0};
    double weight_left = 0;
    int64_t stacks_left = 0;
    for (const struct candidate *candidate = first; candidate < end; candidate++) {
        if (candidate->is_exact)
            continue;
        left.samples += candidate->stack.samples;
        left.weight_ns += candidate->stack.weight_ns;
        left.cycles += candidate->stack.cycles;
        left.truncated += candidate->stack.truncated;
        weight_left += candidate->weight;
        stacks_left += candidate->weight > 0;
    }
    for (const struct candidate *candidate = first; candidate < end; candidate++) {
        struct rollup_stack stack = candidate->stack;
        if (!candidate->is_exact && candidate->weight > 0) {
            double share = --stacks_left ? MIN(candidate->weight / weight_left, 1) : 1;
            weight_left -= candidate->weight;
            left.samples -= stack.samples = CLAMP(llround(share * (double)left.samples), 1, left.samples - stacks_left);
            left.weight_ns -= stack.weight_ns = llround(share * (double)left.weight_ns);
            left.cycles -= stack.cycles = llround(share * (double)left.cycles);
            left.truncated -= stack.truncated = llround(share * (double)left.truncated);
        }
        if (candidate->weight > 0)
            ROLLUP_ADD(into, &stack);
    }
}

void stack_sample(const struct rollup *from, unsigned count, bool keeps_totals, struct rollup *into) {
    unsigned length = table_length(&from->tables[TABLE_STACKS], TABLE_STACKS);
    g_autofree struct candidate *all = g_new(struct candidate, length + 1);
    g_autoptr(GArray) sums = g_array_new(FALSE, FALSE, sizeof(struct sum));
    struct sampler sampler = {from->set, all, all, .keeps_totals = keeps_totals, .sums = sums};
    FOR_EACH_ROLLUP_ROW (rollup_stack, stack, from) {
        *sampler.end = (struct candidate){
            *stack, outermost(from->set, rollup_node(from->set, stack->node).location).function, 1, true};
        sampler.total_ns += weight_of(sampler.end++);
    }
    qsort(all, length, sizeof *all, compare_candidates);

    if (length > count) {
        g_autoptr(GRand) random = g_rand_new_with_seed((uint32_t)(from->start_ns / 1000));
        sampler.threshold_ns = find_threshold(&sampler, count);
        pick(&sampler, g_rand_double(random));
        adjust_weights(&sampler);
        u128_map_clear(&sampler.numbers);
        ROLLUP_ADD(into, &(struct rollup_totals){.stack_weight_ns = llround(sampler.threshold_ns)});
    }
    for (const struct candidate *first = all, *next = all; first < sampler.end; first = next) {
        while (next < sampler.end && next->stack.task == first->stack.task)
            next++;
        add_task(first, next, into);
    }
}
