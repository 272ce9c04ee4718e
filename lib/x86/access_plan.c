#include "x86/access_plan.h"
#include "x86/address_slice.h"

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

static bool is_locked(const struct block_instruction *instruction) {
    return instruction->decoded.attributes & ZYDIS_ATTRIB_HAS_LOCK ||
           (instruction->decoded.mnemonic == ZYDIS_MNEMONIC_XCHG && memory_operand(instruction));
}

static void add_access(struct planner *planner, unsigned index, const ZydisDecodedOperand *operand, uint8_t address,
                       enum access_role role) {
    const struct block_instruction *instruction = &planner->slice.block->instructions[index];
    uint8_t term = planner->plan->count < ACCESSES_MAX ? copy_term(planner, address) : 0;
    if (planner->plan->count < ACCESSES_MAX && (term || role != ROLE_NEIGHBOUR))
        planner->plan->accesses[planner->plan->count++] =
            (struct planned_access){term,
                                    (uint8_t)role,
                                    operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ,
                                    operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE,
                                    is_locked(instruction),
                                    false,
                                    (uint16_t)(operand->size / 8),
                                    (int16_t)instruction->offset};
}

/* A repeated one shares a line with other data only at its ends. */
static void plan_string(struct planner *planner, unsigned index, enum access_role role) {
    const struct block_instruction *instruction = &planner->slice.block->instructions[index];
    bool repeats =
        instruction->decoded.attributes & (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE);
    for (const ZydisDecodedOperand *operand = instruction->operands;
         operand < instruction->operands + instruction->decoded.operand_count; operand++) {
        if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
            continue;
        uint8_t first = address_slice_address(&planner->slice, index, operand);
        if (first)
            add_access(planner, index, operand, first, role);
        unsigned count = planner->plan->count;
        bool has_run = index < planner->slice.block->sampled;
        if (has_run || (repeats && first))
            add_access(planner, index, operand, address_slice_string_end(&planner->slice, index, operand), role);
        if (!has_run && count && planner->plan->count > count)
            planner->plan->accesses[count].is_string_end = true;
    }
}

static bool is_string(const struct basic_block *block, int index) {
    return index >= 0 && index < (int)block->count &&
           block->instructions[index].decoded.meta.category == ZYDIS_CATEGORY_STRINGOP;
}

static void plan_instruction(struct planner *planner, int index, enum access_role role) {
    const struct basic_block *block = planner->slice.block;
    if (index < 0 || index >= (int)block->count || planner->plan->count == ACCESSES_MAX)
        return;
    const ZydisDecodedOperand *operand = memory_operand(&block->instructions[index]);
    if (is_string(block, index))
        plan_string(planner, (unsigned)index, role);
    else if (operand && (role == ROLE_STALLED || role == ROLE_TARGET || !is_on_stack(&operand->mem)))
        add_access(planner, (unsigned)index, operand, address_slice_address(&planner->slice, (unsigned)index, operand),
                   role);
}

static bool is_plain_store(const struct basic_block *block, int index) {
    if (index < 0 || index >= (int)block->count)
        return false;
    const ZydisDecodedOperand *operand = memory_operand(&block->instructions[index]);
    return operand && operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE && !is_locked(&block->instructions[index]);
}

/* Follows the target of an indirect call or jump back through the loads that gave it, such as of a virtual table. */
static void plan_target(struct planner *planner, int index) {
    const struct basic_block *block = planner->slice.block;
    for (const ZydisDecodedOperand *source = &block->instructions[index].operands[0]; index >= 0;) {
        bool is_load = source->type == ZYDIS_OPERAND_TYPE_MEMORY;
        if (is_load && is_on_stack(&source->mem))
            return;
        if (is_load)
            plan_instruction(planner, index, ROLE_TARGET);
        int wanted = is_load ? x86_dwarf_number(source->mem.index ?: source->mem.base)
                     : source->type == ZYDIS_OPERAND_TYPE_REGISTER ? x86_dwarf_number(source->reg.value)
                                                                   : NO_REGISTER;
        if (wanted == NO_REGISTER)
            return;
        do
            index--;
        while (index >= 0 && (!(x86_written_registers(&block->instructions[index]) >> wanted & 1) ||
                              block->instructions[index].decoded.meta.category != ZYDIS_CATEGORY_DATAXFER));
        source = &block->instructions[MAX(index, 0)].operands[1];
    }
}

static bool sets_flags(const struct block_instruction *instruction) {
    const ZydisAccessedFlags *flags = instruction->decoded.cpu_flags;
    return flags && (flags->modified | flags->set_0 | flags->set_1 | flags->undefined);
}

static struct guard plan_guard(struct planner *planner) {
    const struct basic_block *block = planner->slice.block;
    struct guard guard = {block->jump_conditions, .is_join = block->is_join};
    for (unsigned i = block->guard; i < block->sampled; i++)
        guard.flags_are_stale |= block->jump_conditions && sets_flags(&block->instructions[i]);
    for (unsigned i = block->guard; (guard.flags_are_stale || guard.is_join) && i-- > 0;) {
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
    return !block->sampled || (!is_fence(last) && !is_string(block, (int)block->sampled - 1) &&
                               !address_slice_overwrites_address(last, memory_operand(last)));
}

static void begin_plan(struct planner *planner, const struct basic_block *block) {
    planner->plan = g_malloc0(sizeof(struct access_plan) + PLAN_TERMS_MAX * sizeof(struct term));
    planner->plan->term_count = 1;
    planner->slice.block = block;
    if (block->count)
        address_slice_init(&planner->slice, block);
}

static struct access_plan *finish_plan(const struct planner *planner) {
    return g_realloc(planner->plan, sizeof(struct access_plan) + planner->plan->term_count * sizeof(struct term));
}

static void note_function_start(const struct basic_block *block, struct access_plan *plan) {
    plan->is_at_start = block->is_at_start;
    for (unsigned i = 0; i < block->sampled && !block->follows_indirect_jump; i++) {
        ZydisMnemonic mnemonic = block->instructions[i].decoded.mnemonic;
        plan->is_at_start &= !memory_operand(&block->instructions[i]) && mnemonic != ZYDIS_MNEMONIC_POP &&
                             mnemonic != ZYDIS_MNEMONIC_LEAVE;
        plan->changed_registers |= (uint16_t)x86_written_registers(&block->instructions[i]);
    }
}

/* A locked instruction waits for the stores before it, which in a loop include those after it. */
static void plan_neighbours(struct planner *planner, int stalled) {
    const struct basic_block *block = planner->slice.block;
    int sampled = (int)block->sampled;
    bool drains_stores = stalled >= 0 && is_locked(&block->instructions[stalled]);
    planner->plan->waits_for_callers_stores = drains_stores && !block->is_in_loop;
    for (int distance = 0; distance < 2 * BLOCK_RADIUS; distance++) {
        int index = distance % 2 ? sampled - 1 - distance / 2 : sampled + distance / 2;
        bool is_pending = drains_stores && is_plain_store(block, index) && (index < stalled || block->is_in_loop);
        /* An interrupt suspends a string instruction, so the sample is at its start. */
        if (index != stalled)
            plan_instruction(planner, index,
                             is_pending                                    ? ROLE_PENDING
                             : index == sampled && is_string(block, index) ? ROLE_STALLED
                                                                           : ROLE_NEIGHBOUR);
    }
}

struct access_plan *access_plan_new(const struct sampled_code *input, bool stalled_only) {
    g_autofree struct basic_block *block = g_new(struct basic_block, 1);
    if (!basic_block_decode(input, stalled_only, block))
        return NULL;
    if (stalled_only && !last_instruction_suffices(block))
        basic_block_decode(input, false, block);
    struct planner planner = {0};
    begin_plan(&planner, block);
    if (!block->count)
        return finish_plan(&planner);
    planner.plan->guard = plan_guard(&planner);
    note_function_start(block, planner.plan);
    int stalled = stalled_index(block);
    if (block->follows_indirect_jump && block->sampled) {
        const ZydisDecodedOperand *target = &block->instructions[stalled].operands[0];
        if (target->type == ZYDIS_OPERAND_TYPE_REGISTER)
            planner.plan->target = copy_term(&planner, address_slice_value(&planner.slice, (unsigned)stalled, target));
        plan_target(&planner, stalled);
        for (int i = (int)block->sampled; i < (int)block->count; i++)
            plan_instruction(&planner, i, ROLE_NEIGHBOUR);
        return finish_plan(&planner);
    }
    plan_instruction(&planner, stalled, ROLE_STALLED);
    if (!stalled_only)
        plan_neighbours(&planner, stalled);
    return finish_plan(&planner);
}

struct access_plan *access_plan_of_call(const struct sampled_code *input) {
    enum {
        WRAPPER_BYTES_MAX = 96
    };
    g_autofree struct basic_block *block = g_new(struct basic_block, 1);
    if (!basic_block_decode_call(input, block))
        return NULL;
    struct planner planner = {0};
    begin_plan(&planner, block);
    struct access_plan *plan = planner.plan;
    plan->call_length = block->instructions[block->sampled].decoded.length;
    plan->waits_for_callers_stores =
        input->starts_whole && input->sampled_at <= WRAPPER_BYTES_MAX && !block->is_in_loop;
    /* The flags are gone, so nothing tells whether a jump led to the call. */
    if (block->jump_conditions || block->follows_indirect_jump)
        return finish_plan(&planner);
    plan_target(&planner, (int)block->sampled);
    for (int i = (int)block->sampled - 1; i >= 0 && !is_locked(&block->instructions[i]); i--)
        if (is_plain_store(block, i))
            plan_instruction(&planner, i, ROLE_PENDING);
    for (unsigned i = 0; i < plan->count; i++)
        plan->accesses[i].instruction = (int16_t)(plan->accesses[i].instruction - (plan->call_length - 1));
    return finish_plan(&planner);
}
