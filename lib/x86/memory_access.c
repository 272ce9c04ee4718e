#include "x86/memory_access.h"

#include "x86/address_slice.h"

enum {
    PLAN_TERMS_MAX = 64
};

struct planned_access {
    uint8_t term; /* 0 if its address is not known */
    bool read, write, atomic, stalled;
    uint16_t size;
    int16_t instruction;
};

/* How to tell whether a jump skipped the instructions before the sampled address. */
struct guard {
    uint16_t jumps;
    bool flags_are_stale; /* those instructions set the flags, so the jump's comparison is redone */
    bool is_test;
    uint8_t left, right, bits;
};

struct access_plan {
    struct guard guard;
    uint8_t count, term_count;
    struct planned_access accesses[ACCESSES_MAX];
    struct term terms[];
};

struct planner {
    struct access_plan *plan;
    struct address_slice slice;
    uint8_t copies[TERMS_MAX]; /* each term's number in the plan */
};

static uint8_t copy_term(struct planner *planner, uint8_t number) {
    if (!number || planner->copies[number])
        return planner->copies[number];
    struct term term = planner->slice.terms[number];
    uint8_t left = copy_term(planner, term.left), right = copy_term(planner, term.right);
    if ((term.left && !left) || (term.right && !right) || planner->plan->term_count == PLAN_TERMS_MAX)
        return 0;
    planner->plan->terms[planner->plan->term_count] = (struct term){term.kind, left, right, term.constant};
    return planner->copies[number] = planner->plan->term_count++;
}

static const ZydisDecodedOperand *memory_operand(const struct block_instruction *instruction) {
    const ZydisDecodedInstruction *decoded = &instruction->decoded;
    const ZydisDecodedOperand *operands = instruction->operands;
    if (decoded->mnemonic == ZYDIS_MNEMONIC_NOP || decoded->meta.category == ZYDIS_CATEGORY_PREFETCH ||
        decoded->meta.category == ZYDIS_CATEGORY_WIDENOP)
        return NULL;
    for (const ZydisDecodedOperand *operand = operands; operand < operands + decoded->operand_count_visible; operand++)
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.type == ZYDIS_MEMOP_TYPE_MEM)
            return operand;
    return NULL;
}

/* Compilers also implement a fence as a locked no-op on the stack. */
static bool is_fence(const struct block_instruction *instruction) {
    const ZydisDecodedOperand *operands = instruction->operands;
    return instruction->decoded.mnemonic == ZYDIS_MNEMONIC_MFENCE ||
           (instruction->decoded.attributes & ZYDIS_ATTRIB_HAS_LOCK && operands[0].mem.base == ZYDIS_REGISTER_RSP &&
            operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operands[1].imm.value.u == 0);
}

/* The instruction that the sampled thread was waiting for: the last one, or if that is a fence, the last store. */
static int stalled_index(const struct basic_block *block) {
    int last = (int)block->sampled - 1;
    for (int i = last - 1; i >= 0 && is_fence(&block->instructions[last]); i--) {
        const ZydisDecodedOperand *operand = memory_operand(&block->instructions[i]);
        if (operand && operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE && operand->mem.base != ZYDIS_REGISTER_RSP)
            return i;
    }
    return last;
}

/* Unoptimised code keeps every variable in its frame. Those accesses would crowd out the ones to shared memory. */
static bool is_on_stack(const ZydisDecodedOperandMem *memory) {
    return memory->base == ZYDIS_REGISTER_RSP ||
           (memory->base == ZYDIS_REGISTER_RBP && !memory->index && memory->disp.value < 0);
}

static void plan_instruction(struct planner *planner, int index, bool stalled) {
    const struct basic_block *block = planner->slice.block;
    if (index < 0 || index >= (int)block->count || planner->plan->count == ACCESSES_MAX)
        return;
    const struct block_instruction *instruction = &block->instructions[index];
    const ZydisDecodedOperand *operand = memory_operand(instruction);
    if (!operand || (!stalled && is_on_stack(&operand->mem)))
        return;
    uint8_t term = copy_term(planner, address_slice_address(&planner->slice, (unsigned)index, operand));
    if (term || stalled)
        planner->plan->accesses[planner->plan->count++] =
            (struct planned_access){term,
                                    operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ,
                                    operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE,
                                    instruction->decoded.attributes & ZYDIS_ATTRIB_HAS_LOCK ||
                                        instruction->decoded.mnemonic == ZYDIS_MNEMONIC_XCHG,
                                    stalled,
                                    (uint16_t)(operand->size / 8),
                                    (int16_t)instruction->offset};
}

static bool sets_flags(const struct block_instruction *instruction) {
    const ZydisAccessedFlags *flags = instruction->decoded.cpu_flags;
    return flags && (flags->modified | flags->set_0 | flags->set_1 | flags->undefined);
}

static struct guard plan_guard(struct planner *planner) {
    const struct basic_block *block = planner->slice.block;
    struct guard guard = {block->jump_conditions};
    for (unsigned i = block->guard; i < block->sampled; i++)
        guard.flags_are_stale |= block->jump_conditions && sets_flags(&block->instructions[i]);
    for (unsigned i = block->guard; guard.flags_are_stale && i-- > 0;) {
        const struct block_instruction *setter = &block->instructions[i];
        guard.is_test = setter->decoded.mnemonic == ZYDIS_MNEMONIC_TEST;
        if (guard.is_test || setter->decoded.mnemonic == ZYDIS_MNEMONIC_CMP) {
            guard.left = copy_term(planner, address_slice_value(&planner->slice, i, &setter->operands[0]));
            guard.right = copy_term(planner, address_slice_value(&planner->slice, i, &setter->operands[1]));
            guard.bits = (uint8_t)setter->operands[0].size;
        }
        if (sets_flags(setter))
            break;
    }
    return guard;
}

/* Whether the last instruction alone gives the address that the thread stalled on. */
static bool last_instruction_suffices(const struct basic_block *block) {
    const struct block_instruction *last = &block->instructions[block->sampled ? block->sampled - 1 : 0];
    return !block->sampled || (!is_fence(last) && !address_slice_overwrites_address(last, memory_operand(last)));
}

struct access_plan *access_plan_new(const struct sampled_code *input, bool stalled_only) {
    g_autofree struct basic_block *block = g_new(struct basic_block, 1);
    if (!basic_block_decode(input, stalled_only, block))
        return NULL;
    if (stalled_only && !last_instruction_suffices(block))
        basic_block_decode(input, false, block);
    struct planner planner = {.plan = g_malloc0(sizeof(struct access_plan) + PLAN_TERMS_MAX * sizeof(struct term))};
    planner.plan->term_count = 1;
    if (!block->count)
        return g_realloc(planner.plan, sizeof(struct access_plan));
    address_slice_init(&planner.slice, block);
    planner.plan->guard = plan_guard(&planner);
    int stalled = stalled_index(block), sampled = (int)block->sampled;
    plan_instruction(&planner, stalled, true);
    for (int distance = 0; !stalled_only && distance < 2 * BLOCK_RADIUS; distance++) {
        int index = distance % 2 ? sampled - 1 - distance / 2 : sampled + distance / 2;
        if (index != stalled)
            plan_instruction(&planner, index, false);
    }
    return g_realloc(planner.plan, sizeof(struct access_plan) + planner.plan->term_count * sizeof(struct term));
}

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
    loaded.known = skipped + size <= sizeof(uint64_t) &&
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
        return (struct term_value){state->registers[term->constant], true};
    case TERM_THREAD_POINTER:
        value.known = sources->thread_pointer(sources->context, &value.bits);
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

void access_plan_apply(const struct access_plan *plan, const struct thread_state *state,
                       const struct access_sources *sources, struct access_list *ret_list) {
    struct term_value values[PLAN_TERMS_MAX];
    values[0] = (struct term_value){0};
    for (unsigned i = 1; i < plan->term_count; i++)
        values[i] = evaluate(&plan->terms[i], values, state, sources);
    const struct guard *guard = &plan->guard;
    bool in_doubt = guard->flags_are_stale && !(values[guard->left].known && values[guard->right].known);
    uint64_t flags =
        guard->flags_are_stale && !in_doubt
            ? x86_comparison_flags(values[guard->left].bits, values[guard->right].bits, guard->bits, guard->is_test)
            : state->registers[REGISTER_FLAGS];
    /* If the sampled flags take no jump, then no jump led here, since it would have left the flags unchanged. That
     * holds even if they are stale. */
    bool may_have_jumped =
        x86_jump_is_taken(guard->jumps, flags) && x86_jump_is_taken(guard->jumps, state->registers[REGISTER_FLAGS]);
    ret_list->count = 0;
    ret_list->hidden = false;
    for (const struct planned_access *planned = plan->accesses; planned < plan->accesses + plan->count; planned++) {
        struct term_value address = values[planned->term];
        struct memory_access access = {address.bits,    planned->size,    planned->read,    planned->write,
                                       planned->atomic, planned->stalled, address.inferred, planned->instruction};
        if (may_have_jumped && planned->instruction < 0) {
            ret_list->hidden |= in_doubt && planned->stalled;
            continue;
        }
        ret_list->hidden |= planned->stalled && !address.known;
        if (address.known && !is_listed(ret_list, &access))
            ret_list->accesses[ret_list->count++] = access;
    }
}
