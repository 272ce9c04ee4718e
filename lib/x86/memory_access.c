#include "x86/memory_access.h"

#include "x86/basic_block.h"

/* A string instruction that is further from its end is not waiting for that. */
enum {
    STRING_REACH_BYTES = 1024
};

struct term_value {
    uint64_t bits;
    bool known, inferred;
};

static struct term_value load(struct term_value address, uint64_t size, const struct thread_state *state,
                              const struct access_sources *sources) {
    struct term_value loaded = {.known = address.known, .inferred = address.inferred};
    if (!loaded.known || thread_state_read(state, address.bits, size, &loaded.bits))
        return loaded;
    uint64_t skipped = address.bits % sizeof(uint64_t);
    loaded.inferred = true;
    loaded.known = skipped + size <= sizeof(uint64_t) && sources->read_later &&
                   sources->read_later(sources->context, address.bits - skipped, &loaded.bits);
    loaded.bits = loaded.bits >> 8 * skipped & UINT64_MAX >> (64 - 8 * size);
    return loaded;
}

static struct term_value evaluate(const struct term *term, const struct term_value *earlier,
                                  const struct thread_state *state, const struct access_sources *sources) {
    struct term_value left = earlier[term->left], right = earlier[term->right], value = {.known = true};
    switch (term->kind) {
    case TERM_CONSTANT:
        return (struct term_value){term->constant, true};
    case TERM_REGISTER:
        return (struct term_value){state->registers[term->constant], state->known >> term->constant & 1};
    case TERM_THREAD_POINTER:
        value.known = sources->thread_pointer && sources->thread_pointer(sources->context, &value.bits);
        return value;
    case TERM_SUM:
        return (struct term_value){left.bits + right.bits * term->constant, left.known && right.known,
                                   left.inferred || right.inferred};
    case TERM_MASKED:
        return (struct term_value){left.bits & term->constant, left.known, left.inferred};
    case TERM_SIGN_EXTENDED:
        return (struct term_value){(uint64_t)(int64_t)(int32_t)left.bits, left.known, left.inferred};
    default:
        return load(left, term->constant, state, sources);
    }
}

static bool is_listed(const struct access_list *list, const struct memory_access *access) {
    for (const struct memory_access *known = list->accesses; known < list->accesses + list->count; known++)
        if (known->address == access->address && known->size >= access->size && known->write >= access->write)
            return true;
    return false;
}

enum passage {
    PASSAGE_RAN,
    PASSAGE_SKIPPED,
    PASSAGE_UNKNOWN
};

/* Whether the instructions before the sampled address ran. */
static enum passage judge_guard(const struct guard *guard, const struct term_value *values, uint64_t sampled_flags) {
    if (!guard->jumps)
        return PASSAGE_RAN;
    bool is_known = values[guard->left].known && values[guard->right].known;
    bool flags_jump = x86_jump_is_taken(guard->jumps, sampled_flags);
    bool comparison_jumps =
        is_known &&
        x86_jump_is_taken(guard->jumps, x86_comparison_flags(values[guard->left].bits, values[guard->right].bits,
                                                             guard->bits, guard->is_test));
    if (guard->is_join)
        return comparison_jumps || (flags_jump && !guard->flags_are_stale && guard->jumps != UINT16_MAX)
                   ? PASSAGE_SKIPPED
               : is_known ? PASSAGE_RAN
                          : PASSAGE_UNKNOWN;
    /* If the sampled flags take no jump, then no jump led here, since it would have left the flags unchanged. That
     * holds even if they are stale. */
    if (!flags_jump)
        return PASSAGE_RAN;
    return !guard->flags_are_stale || comparison_jumps ? PASSAGE_SKIPPED : is_known ? PASSAGE_RAN : PASSAGE_UNKNOWN;
}

void access_plan_apply(const struct access_plan *plan, const struct thread_state *state,
                       const struct access_sources *sources, struct access_list *ret_list) {
    struct term_value values[PLAN_TERMS_MAX];
    values[0] = (struct term_value){0};
    for (unsigned i = 1; i < plan->term_count; i++)
        values[i] = evaluate(&plan->terms[i], values, state, sources);
    enum passage passage = judge_guard(&plan->guard, values, state->registers[REGISTER_FLAGS]);
    bool has_other_target = plan->target && values[plan->target].bits != state->registers[REGISTER_PC];
    ret_list->count = 0;
    ret_list->hidden = ret_list->hides_store = false;
    for (const struct planned_access *planned = plan->accesses; planned < plan->accesses + plan->count; planned++) {
        struct term_value address = values[planned->term];
        struct memory_access access = {address.bits,    planned->size, planned->read,    planned->write,
                                       planned->atomic, planned->role, address.inferred, planned->instruction};
        if ((planned->role == ROLE_TARGET && has_other_target) ||
            (planned->is_string_end && address.bits - values[planned[-1].term].bits > STRING_REACH_BYTES))
            continue;
        if (passage != PASSAGE_RAN && planned->instruction < 0) {
            ret_list->hidden |= passage == PASSAGE_UNKNOWN && planned->role == ROLE_STALLED;
            continue;
        }
        ret_list->hidden |= planned->role == ROLE_STALLED && !address.known;
        ret_list->hides_store |= planned->role == ROLE_PENDING && !address.known;
        if (address.known && !is_listed(ret_list, &access))
            ret_list->accesses[ret_list->count++] = access;
    }
}
