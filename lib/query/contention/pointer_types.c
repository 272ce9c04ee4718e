#include "query/contention/pointer_types.h"

#include "base/u128_map.h"
#include "dwarf/dwarf_variables.h"
#include "x86/address_slice.h"

enum {
    RAX = 0,
    RBP = 6,
    RSP = 7,
    ARGUMENTS = 1 << 5 | 1 << 4 | 1 << 1 | 1 << 2, /* rdi, rsi, rdx and rcx */
    GO_ARGUMENTS = 1 << 0 | 1 << 3 | 1 << 2,       /* rax, rbx and rcx */
    PRESERVED = 1 << 3 | 0xf << 12,                /* beside rbp and rsp; not by Go */
    WORD = 8,
    WORK_MAX = 100000000,
    WORK_OF_VARIABLE = 200,
    FUNCTION_BYTES_MAX = 1 << 16,
    REALIGNED_STACK = -(1 << 30), /* far from the offsets that are known */
    OPERAND = GENERAL_REGISTERS
};

struct pointer_types {
    struct symbolizer *symbolizer;
    struct u128_map numbers;
    GArray *results;
};

/* The registers before an instruction. */
struct flow_state {
    uint64_t address;
    struct pointer registers[GENERAL_REGISTERS];
};

struct flow {
    struct symbolizer *symbolizer;
    const struct source_location *target;
    struct span code;
    struct dwarf_lines *dwarf; /* or NULL */
    GArray *places;
    bool is_go;
    uint64_t work;
    GHashTable *spills; /* struct pointer, by offset from the CFA */
    uint16_t *varying;  /* for each byte of the code: the registers whose offsets differ between the paths to it */
};

static struct pointer plus(struct pointer pointer, int64_t offset) {
    pointer.offset = (int64_t)((uint64_t)pointer.offset + (uint64_t)offset);
    pointer.argument_offset = (int64_t)((uint64_t)pointer.argument_offset + (uint64_t)offset);
    return pointer;
}

static struct pointer indexed(struct pointer left, struct pointer right) {
    struct pointer sum = right.kind && !left.kind ? right : left;
    sum.is_indexed = true;
    return left.kind && right.kind ? (struct pointer){0} : sum;
}

bool pointer_has_own_type(const struct pointer *pointer) {
    if (pointer->kind != POINTER_TYPED)
        return false;
    auto_data_member struct data_member member =
        data_member_find(&pointer->type, (uint64_t)pointer->offset % pointer->type.size, false);
    return member.own.type.size;
}

/* The outermost structure tells most. A variable of an inlined call would only name a part of it. */
static void improve(struct pointer *pointer, struct pointer other) {
    if (other.kind != POINTER_TYPED || pointer->kind == POINTER_FRAME || pointer->kind == POINTER_GLOBAL)
        return;
    if (pointer->kind == POINTER_TYPED &&
        (!data_type_is_own(&other.type) || (pointer->type.size >= other.type.size && pointer_has_own_type(pointer))))
        return;
    other.is_argument = pointer->is_argument && !pointer->is_indexed;
    other.argument = pointer->argument;
    other.argument_offset = pointer->argument_offset;
    *pointer = other;
}

static bool is_at(const struct variable_place *place, uint64_t address) {
    return place->start <= address && address < place->end;
}

/* Turns an address in the frame or in a global variable into a typed one. */
static struct pointer typed(const struct flow *flow, const struct flow_state *state, struct pointer pointer) {
    if (pointer.kind == POINTER_GLOBAL) {
        struct global_variable variable = module_symbols_variable(flow->target->symbols, (uint64_t)pointer.offset);
        g_autofree char *name = variable.type.size ? symbol_demangle(variable.symbol->name) : NULL;
        return (struct pointer){
            name ? POINTER_TYPED : POINTER_UNKNOWN,    variable.type, (int64_t)variable.offset, pointer.is_indexed,
            symbolizer_intern(flow->symbolizer, name), true};
    }
    for (unsigned i = 0; pointer.kind == POINTER_FRAME && i < flow->places->len; i++) {
        const struct variable_place *place = &g_array_index(flow->places, struct variable_place, i);
        const struct pointer *base =
            place->base == PLACE_CFA ? &(struct pointer){POINTER_FRAME} : &state->registers[place->base];
        uint64_t offset = (uint64_t)pointer.offset - (uint64_t)base->offset - (uint64_t)place->offset;
        if (place->is_in_memory && is_at(place, state->address) && base->kind == POINTER_FRAME &&
            offset < place->piece_size)
            return (struct pointer){POINTER_TYPED,      place->type, (int64_t)(place->piece_offset + offset),
                                    pointer.is_indexed, place->name, true};
    }
    return pointer.kind == POINTER_FRAME ? (struct pointer){0} : pointer;
}

static struct pointer pointer_stored_at(const struct flow *flow, struct pointer address) {
    struct pointer value = {0};
    if (address.kind != POINTER_TYPED || address.offset < 0)
        return value;
    auto_data_member struct data_member member =
        data_member_find(&address.type, (uint64_t)address.offset % address.type.size, address.is_indexed);
    if (member.leaf.offset || !data_type_pointee(&member.leaf.type, &value.type))
        return value;
    const char *root = member.own.type.size && !address.names_object ? member.own.type.name : NULL;
    g_autofree char *name = root           ? g_strconcat(root, member.path->str + member.own.path_length, NULL)
                            : address.name ? g_strconcat(address.name, member.path->str, NULL)
                                           : NULL;
    value.kind = POINTER_TYPED;
    value.name = symbolizer_intern(flow->symbolizer, name);
    return value;
}

static void apply_variables(struct flow *flow, struct flow_state *state) {
    flow->work += flow->places->len;
    for (unsigned i = 0; i < flow->places->len; i++) {
        const struct variable_place *place = &g_array_index(flow->places, struct variable_place, i);
        if (place->base == PLACE_CFA || !is_at(place, state->address) ||
            state->registers[place->base].kind > POINTER_TYPED)
            continue;
        flow->work += WORK_OF_VARIABLE;
        struct pointer variable = {POINTER_TYPED, place->type, (int64_t)place->piece_offset, .name = place->name,
                                   .names_object = true};
        if (!place->is_in_memory || (place->base != RSP && place->base != RBP))
            improve(&state->registers[place->base],
                    plus(place->is_in_memory ? variable : pointer_stored_at(flow, variable), -place->offset));
    }
}

static struct pointer register_value(const struct flow_state *state, ZydisRegister name) {
    int number = x86_dwarf_number(name);
    return number == NO_REGISTER ? (struct pointer){0} : state->registers[number];
}

static struct pointer address_of(const struct flow_state *state, const struct block_instruction *instruction,
                                 const ZydisDecodedOperandMem *memory) {
    if (memory->segment == ZYDIS_REGISTER_FS || memory->segment == ZYDIS_REGISTER_GS)
        return (struct pointer){0};
    struct pointer base =
        memory->base == ZYDIS_REGISTER_RIP
            ? (struct pointer){POINTER_GLOBAL, .offset = (int64_t)(state->address + instruction->decoded.length)}
        : !memory->base ? (struct pointer){POINTER_GLOBAL}
                        : register_value(state, memory->base);
    if (memory->index)
        base = indexed(base, memory->scale == 1 ? register_value(state, memory->index) : (struct pointer){0});
    return !memory->base && memory->disp.value < 0x10000 ? (struct pointer){0} : plus(base, memory->disp.value);
}

static struct pointer value_of(const struct flow *flow, const struct flow_state *state,
                               const struct block_instruction *instruction, const ZydisDecodedOperand *operand) {
    if (operand->size != 8 * WORD || operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
        return operand->size == 8 * WORD && operand->type == ZYDIS_OPERAND_TYPE_REGISTER
                   ? register_value(state, operand->reg.value)
                   : (struct pointer){0};
    struct pointer address = address_of(state, instruction, &operand->mem), value = {0};
    const struct pointer *spilled = address.kind == POINTER_FRAME && !address.is_indexed
                                        ? g_hash_table_lookup(flow->spills, GSIZE_TO_POINTER(address.offset))
                                        : NULL;
    value = spilled ? *spilled : value;
    improve(&value, pointer_stored_at(flow, typed(flow, state, address)));
    return value;
}

/* What an instruction leaves in its first operand. */
static struct pointer result_of(const struct flow *flow, const struct flow_state *state,
                                const struct block_instruction *instruction) {
    const ZydisDecodedOperand *target = &instruction->operands[0], *source = &instruction->operands[1];
    struct pointer old =
        target->type == ZYDIS_OPERAND_TYPE_REGISTER ? register_value(state, target->reg.value) : (struct pointer){0};
    bool by_constant = source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    switch (target->size == 8 * WORD ? instruction->decoded.mnemonic : ZYDIS_MNEMONIC_INVALID) {
    case ZYDIS_MNEMONIC_MOV:
        return value_of(flow, state, instruction, source);
    case ZYDIS_MNEMONIC_LEA:
        return address_of(state, instruction, &source->mem);
    case ZYDIS_MNEMONIC_ADD:
        return by_constant ? plus(old, source->imm.value.s) : indexed(old, value_of(flow, state, instruction, source));
    case ZYDIS_MNEMONIC_SUB:
        return by_constant ? plus(old, (int64_t)-source->imm.value.u) : (struct pointer){0};
    case ZYDIS_MNEMONIC_AND:
        return target->reg.value == ZYDIS_REGISTER_RSP ? (struct pointer){POINTER_FRAME, .offset = REALIGNED_STACK}
                                                       : (struct pointer){0};
    default:
        return instruction->decoded.meta.category == ZYDIS_CATEGORY_CMOV && old.kind ? old : (struct pointer){0};
    }
}

/* 0 if it has no fixed target. */
static uint64_t branch_target(const struct flow_state *state, const struct block_instruction *instruction) {
    const ZydisDecodedOperand *target = &instruction->operands[0];
    bool is_relative =
        instruction->decoded.operand_count && target->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && target->imm.is_relative;
    return is_relative ? state->address + instruction->decoded.length + target->imm.value.u : 0;
}

static void apply_call(const struct flow *flow, struct flow_state *state, uint64_t callee) {
    for (int i = 0; i < GENERAL_REGISTERS; i++)
        if (i != RSP && i != RBP && (flow->is_go || !(PRESERVED >> i & 1)))
            state->registers[i] = (struct pointer){0};
    Dwarf_Die *function = flow->dwarf && callee ? dwarf_lines_function(flow->dwarf, callee) : NULL;
    struct pointer returned = {POINTER_TYPED};
    if (function && data_type_of(function, &returned.type) && returned.type.size <= 2 * sizeof(uint64_t))
        state->registers[RAX] = pointer_stored_at(flow, returned);
}

static void apply_instruction(struct flow *flow, struct flow_state *state,
                              const struct block_instruction *instruction) {
    ZydisMnemonic mnemonic = instruction->decoded.mnemonic;
    const ZydisDecodedOperand *target = &instruction->operands[0];
    if (mnemonic == ZYDIS_MNEMONIC_CALL) {
        apply_call(flow, state, branch_target(state, instruction));
        return;
    }
    bool has_result =
        instruction->decoded.operand_count_visible >= 2 && target->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
    struct pointer result = has_result ? result_of(flow, state, instruction) : (struct pointer){0},
                   stack = state->registers[RSP];
    struct pointer slot = has_result && target->type == ZYDIS_OPERAND_TYPE_MEMORY
                              ? address_of(state, instruction, &target->mem)
                              : (struct pointer){0};
    if (slot.kind == POINTER_FRAME && !slot.is_indexed)
        g_hash_table_insert(flow->spills, GSIZE_TO_POINTER(slot.offset), g_memdup2(&result, sizeof result));
    unsigned written = x86_written_registers(instruction);
    for (int i = 0; i < GENERAL_REGISTERS; i++)
        state->registers[i] = written >> i & 1 ? (struct pointer){0} : state->registers[i];
    if (has_result && target->type == ZYDIS_OPERAND_TYPE_REGISTER && x86_dwarf_number(target->reg.value) != NO_REGISTER)
        state->registers[x86_dwarf_number(target->reg.value)] = result;
    if (mnemonic == ZYDIS_MNEMONIC_PUSH || mnemonic == ZYDIS_MNEMONIC_POP)
        state->registers[RSP] = plus(stack, mnemonic == ZYDIS_MNEMONIC_PUSH ? -WORD : WORD);
}

static struct pointer answer_at(const struct flow *flow, const struct flow_state *state,
                                const struct block_instruction *instruction, int wanted) {
    if (wanted != OPERAND)
        return typed(flow, state, state->registers[wanted]);
    for (unsigned i = 0; i < instruction->decoded.operand_count; i++)
        if (instruction->operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY)
            return typed(flow, state, address_of(state, instruction, &instruction->operands[i].mem));
    return (struct pointer){0};
}

/* Returns whether the instruction is reached for the first time. `offsets` has what its registers then held. */
static bool arrive(struct flow *flow, GHashTable *offsets, struct flow_state *state, uint64_t at) {
    int64_t own[GENERAL_REGISTERS];
    const int64_t *earlier = g_hash_table_lookup(offsets, GSIZE_TO_POINTER(at));
    for (int i = 0; i < GENERAL_REGISTERS; i++) {
        struct pointer *pointer = &state->registers[i];
        own[i] = pointer->kind || pointer->is_argument ? pointer->offset : INT64_MIN;
        if (earlier && earlier[i] != own[i] && earlier[i] != INT64_MIN && own[i] != INT64_MIN && i != RSP)
            flow->varying[at] |= (uint16_t)(1 << i);
        pointer->is_indexed |= flow->varying[at] >> i & 1;
    }
    if (!earlier)
        g_hash_table_insert(offsets, GSIZE_TO_POINTER(at), g_memdup2(own, sizeof own));
    return !earlier;
}

/* Visits each instruction once. `starts` are the places to start from, the first one last. */
static struct pointer follow(struct flow *flow, const GArray *starts, int wanted) {
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    g_autoptr(GArray) states = g_array_copy((GArray *)starts);
    g_autoptr(GHashTable) offsets = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    struct pointer answer = {0};
    g_hash_table_remove_all(flow->spills);
    while (states->len) {
        struct flow_state state = g_array_index(states, struct flow_state, states->len - 1);
        g_array_set_size(states, states->len - 1);
        struct block_instruction next;
        for (uint64_t at; (at = state.address - flow->target->start) < span_left(&flow->code) &&
                          ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, flow->code.at + at, span_left(&flow->code) - at,
                                                              &next.decoded, next.operands));) {
            apply_variables(flow, &state);
            if (flow->work > WORK_MAX)
                return (struct pointer){0};
            if (!arrive(flow, offsets, &state, at))
                break;
            if (flow->target->address - state.address < next.decoded.length)
                answer = answer_at(flow, &state, &next, wanted);
            apply_instruction(flow, &state, &next);
            ZydisInstructionCategory category = next.decoded.meta.category;
            uint64_t target = branch_target(&state, &next), following = state.address + next.decoded.length;
            state.address = target;
            if (category == ZYDIS_CATEGORY_COND_BR)
                g_array_append_val(states, state);
            state.address = category == ZYDIS_CATEGORY_UNCOND_BR ? target
                            : category == ZYDIS_CATEGORY_RET     ? 0
                                                                 : following;
        }
    }
    return answer;
}

static struct pointer trace(struct symbolizer *symbolizer, const struct source_location *target, int wanted) {
    struct span code =
        target->size ? module_symbols_code(target->symbols, target->start, target->from_ns) : (struct span){0};
    if (!span_left(&code) || target->symbols->jit)
        return (struct pointer){0};
    struct dwarf_lines *dwarf = module_symbols_dwarf_lines(target->symbols);
    Dwarf_Die *function = dwarf ? dwarf_lines_function(dwarf, target->address) : NULL;
    g_autoptr(GArray) places = function ? dwarf_variables_list(function) : g_array_new(FALSE, FALSE, 1);
    g_autoptr(GHashTable) spills = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    struct flow flow = {
        symbolizer,      target, span_of(code.at, MIN(MIN(span_left(&code), target->size), FUNCTION_BYTES_MAX)),
        dwarf,           places, g_str_has_suffix(target->file ?: "", ".go"),
        .spills = spills};

    /* Code that only a jump table reaches has just the variables. */
    struct flow_state first[] = {{target->address}, {target->start}};
    bool is_cold_part = strstr(source_location_outermost(target)->function, ".cold");
    for (int i = 0; i < GENERAL_REGISTERS && !is_cold_part; i++)
        first[1].registers[i] =
            (struct pointer){.is_argument = (flow.is_go ? GO_ARGUMENTS : ARGUMENTS) >> i & 1, .argument = i};
    first[1].registers[RSP] = (struct pointer){is_cold_part ? POINTER_UNKNOWN : POINTER_FRAME, .offset = -WORD};
    g_autoptr(GArray) states = g_array_new(FALSE, FALSE, sizeof *first);
    g_array_append_vals(states, first + (wanted != OPERAND), wanted == OPERAND ? 2 : 1);
    g_autofree uint16_t *varying = flow.varying = g_new0(uint16_t, span_left(&flow.code));
    follow(&flow, states, wanted); /* finds the pointers that a loop advances */
    return follow(&flow, states, wanted);
}

static struct pointer find(struct pointer_types *types, const struct source_location *location, int wanted) {
    uint32_t *number = u128_map_at(&types->numbers, (uintptr_t)location, (uint64_t)wanted);
    if (!*number) {
        struct pointer pointer = trace(types->symbolizer, location, wanted);
        *number = g_array_append_val(types->results, pointer)->len;
    }
    return g_array_index(types->results, struct pointer, *number - 1);
}

struct pointer pointer_types_operand(struct pointer_types *types, const struct source_location *instruction) {
    return find(types, instruction, OPERAND);
}

struct pointer pointer_types_argument(struct pointer_types *types, const struct source_location *call, int number) {
    return find(types, call, number);
}

struct pointer_types *pointer_types_new(struct symbolizer *symbolizer) {
    struct pointer_types types = {symbolizer, .results = g_array_new(FALSE, FALSE, sizeof(struct pointer))};
    return g_memdup2(&types, sizeof types);
}

void pointer_types_free(struct pointer_types *types) {
    u128_map_clear(&types->numbers);
    g_array_unref(types->results);
    g_free(types);
}
