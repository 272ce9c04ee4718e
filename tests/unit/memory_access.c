/* Addresses from machine code and registers. Each case is assembled from the text in its comment. */
#include <criterion/criterion.h>

#include "x86/memory_access.h"

#if ACCESS_SUPPORTED

enum {
    RAX = 0,
    RDX = 1,
    RCX = 2,
    RSI = 4,
    RDI = 5,
    ZERO_FLAG = 1 << 6
};

static struct thread_state state = {
    .registers = {[RAX] = 0x1000, [RDX] = 3, [RSI] = 0x5000, [RDI] = 0x7008, [REGISTER_PC] = 0x400000},
    .known = UINT64_MAX,
    .stack_address = 0x7000};

static bool thread_pointer(void *context, uint64_t *ret_value) {
    (void)context;
    *ret_value = 0x9000;
    return true;
}

static bool read_later(void *context, uint64_t address, uint64_t *ret_word) {
    (void)context;
    *ret_word = 0x8000;
    return address == 0x5000;
}

static bool plan_and_apply(const struct sampled_code *place, bool stalled_only, struct access_list *ret_list) {
    static const uint64_t stack[] = {0, 0x2000};
    state.stack = span_of(stack, sizeof stack);
    g_autofree struct access_plan *plan = access_plan_new(place, stalled_only);
    if (plan)
        access_plan_apply(plan, &state, &(struct access_sources){thread_pointer, read_later}, ret_list);
    return plan;
}

/* The short plan, made first and leaving what it decoded to the whole one, must find the same stall. */
static bool apply_both_ways(struct sampled_code place, struct access_list *ret_list) {
    g_autofree uint8_t *shapes = place.shapes = g_malloc0(span_left(&place.code));
    struct access_list brief = {0};
    bool decodes = plan_and_apply(&place, true, &brief);
    cr_assert_eq(plan_and_apply(&place, false, ret_list), decodes);
    bool stalls = decodes && ret_list->count && ret_list->accesses[0].role == ROLE_STALLED &&
                  ret_list->accesses[0].instruction < 0;
    cr_assert_eq(brief.count > 0, stalls);
    cr_assert(!decodes || !brief.hidden || ret_list->hidden);
    cr_assert(!stalls || brief.accesses[0].address == ret_list->accesses[0].address);
    return decodes;
}

static struct access_list apply(struct span code, size_t sampled_at, bool starts_whole) {
    struct access_list list = {0};
    cr_assert(apply_both_ways((struct sampled_code){code, sampled_at, starts_whole}, &list));
    return list;
}

/* The sample is between the two pieces of code. */
#define ACCESSES(before, after) apply(span_of(before after, sizeof(before after) - 1), sizeof(before) - 1, true)

static void expect_stall(struct access_list list, uint64_t address, bool write) {
    cr_assert(list.count > 0 && list.accesses[0].role == ROLE_STALLED && !list.hidden);
    cr_expect_eq(list.accesses[0].address, address, "at %lx", list.accesses[0].address);
    cr_expect_eq(list.accesses[0].write, write);
}

Test(access, operands_of_every_form) {
    /* lock add qword [rax+rdx*8+8], 1 */
    struct access_list list = ACCESSES("\xf0\x48\x83\x44\xd0\x08\x01", "\xc3");
    expect_stall(list, 0x1020, true);
    cr_expect(list.accesses[0].atomic && list.accesses[0].size == 8 && list.accesses[0].instruction == -7);
    /* mov ecx, [rip+0x10] */
    expect_stall(ACCESSES("\x8b\x0d\x10\x00\x00\x00", "\xc3"), 0x400010, false);
    /* inc qword fs:[-8] */
    expect_stall(ACCESSES("\x64\x48\xff\x04\x25\xf8\xff\xff\xff", "\xc3"), 0x8ff8, true);
    /* inc dword gs:[rip+0x10], which is each CPU's own */
    cr_expect_eq(ACCESSES("\x65\xff\x05\x10\x00\x00\x00", "\xc3").count, 0);
    /* nop [rax]; lea rcx, [rax+8] */
    cr_expect_eq(ACCESSES("\x0f\x1f\x00", "\x48\x8d\x48\x08\xc3").count, 0);
}

Test(access, overwritten_base_is_traced_or_hidden) {
    /* mov rax, [rdi]; mov rax, [rax+8]: the pointer is on the sampled stack */
    expect_stall(ACCESSES("\x48\x8b\x07\x48\x8b\x40\x08", "\xc3"), 0x2008, false);
    /* mov rax, [rsi]; mov rax, [rax+8]: it is read later */
    struct access_list list = ACCESSES("\x48\x8b\x06\x48\x8b\x40\x08", "\xc3");
    expect_stall(list, 0x8008, false);
    cr_expect(list.accesses[0].inferred);
    /* mov rax, [rax] */
    list = ACCESSES("\x48\x8b\x00", "\xc3");
    cr_expect(list.hidden && list.count == 0);
}

Test(access, neighbours_use_the_registers_of_their_own_moment) {
    /* mov [rsi], rcx; add rsi, 16 | add rax, 8; mov [rax], rcx; ret; mov [rdi], rcx */
    struct access_list list = ACCESSES("\x48\x89\x0e\x48\x83\xc6\x10", "\x48\x83\xc0\x08\x48\x89\x08\xc3\x48\x89\x0f");
    cr_assert_eq(list.count, 2);
    cr_expect(list.accesses[0].address == 0x1008 && list.accesses[1].address == 0x4ff0);
    cr_expect(list.accesses[0].role == ROLE_NEIGHBOUR && list.accesses[1].role == ROLE_NEIGHBOUR);
}

Test(access, fence_waits_for_the_store_before_it) {
    /* mov [rsi+16], rcx; lock add dword [rsp-64], 0 */
    expect_stall(ACCESSES("\x48\x89\x4e\x10\xf0\x83\x44\x24\xc0\x00", "\xc3"), 0x5010, true);
}

Test(access, store_that_was_jumped_over_is_no_evidence) {
    /* je over; mov [rsi], rcx; over: */
    expect_stall(ACCESSES("\x74\x03\x48\x89\x0e", "\xc3"), 0x5000, true);
    state.registers[REGISTER_FLAGS] = ZERO_FLAG;
    cr_expect_eq(ACCESSES("\x74\x03\x48\x89\x0e", "\xc3").count, 0);
    /* mov [rsi], rcx; ret */
    cr_expect_eq(ACCESSES("\x48\x89\x0e\xc3", "\xc3").count, 0);
}

Test(access, comparison_decides_where_the_store_has_changed_the_flags) {
    /* test edx, edx; jne over; lock inc qword [rsi]; over: */
    state.registers[RDX] = 0;
    expect_stall(ACCESSES("\x85\xd2\x75\x04\xf0\x48\xff\x06", "\xc3"), 0x5000, true);
    state.registers[RDX] = 1;
    struct access_list list = ACCESSES("\x85\xd2\x75\x04\xf0\x48\xff\x06", "\xc3");
    cr_expect(list.count == 0 && !list.hidden);
    /* cmp edx, 0; jg over; the same */
    cr_expect_eq(ACCESSES("\x83\xfa\x00\x7f\x04\xf0\x48\xff\x06", "\xc3").count, 0);
    state.registers[RDX] = 0xffffffff;
    expect_stall(ACCESSES("\x83\xfa\x00\x7f\x04\xf0\x48\xff\x06", "\xc3"), 0x5000, true);
    /* cmp dword [rax], 0, of memory that is not known; jne over; the same */
    list = ACCESSES("\x83\x38\x00\x75\x04\xf0\x48\xff\x06", "\xc3");
    cr_expect(list.count == 0 && list.hidden);
}

Test(access, arm_of_an_if_counts_only_if_the_comparison_chose_it) {
    /* test edx, edx; jne else; add rcx, [rdi]; jmp join; else: mov [rsi], rcx; join: */
    state.registers[RDX] = 1;
    expect_stall(ACCESSES("\x85\xd2\x75\x05\x48\x03\x0f\xeb\x03\x48\x89\x0e", "\xc3"), 0x5000, true);
    state.registers[RDX] = 0;
    struct access_list list = ACCESSES("\x85\xd2\x75\x05\x48\x03\x0f\xeb\x03\x48\x89\x0e", "\xc3");
    cr_expect(list.count == 0 && !list.hidden);
    /* cmp dword [rax], 0, of memory that is not known; the same */
    list = ACCESSES("\x83\x38\x00\x75\x05\x48\x03\x0f\xeb\x03\x48\x89\x0e", "\xc3");
    cr_expect(list.count == 0 && list.hidden);
    /* test edx, edx; jne cold; mov [rsi], rcx; join: ret; cold: xor ecx, ecx; jmp join */
    state.registers[REGISTER_FLAGS] = ZERO_FLAG;
    expect_stall(ACCESSES("\x85\xd2\x75\x04\x48\x89\x0e", "\xc3\x31\xc9\xeb\xfb"), 0x5000, true);
    state.registers[RDX] = 1;
    cr_expect_eq(ACCESSES("\x85\xd2\x75\x04\x48\x89\x0e", "\xc3\x31\xc9\xeb\xfb").count, 0);
}

Test(access, string_instruction_has_its_two_ends) {
    /* mov rdi, rsi; rep stosq, which has ended */
    struct access_list list = ACCESSES("\x48\x89\xf7\xf3\x48\xab", "\xc3");
    cr_assert_eq(list.count, 2);
    cr_expect(list.accesses[0].address == 0x5000 && list.accesses[1].address == 0x7000 && list.accesses[1].write);
    /* the same, interrupted with 16 words to go */
    state.registers[RCX] = 16;
    list = ACCESSES("\x48\x89\xf7", "\xf3\x48\xab\xc3");
    cr_assert_eq(list.count, 2);
    cr_expect(list.accesses[1].address == 0x7008 + 15 * 8 && list.accesses[1].role == ROLE_STALLED);
    state.registers[RCX] = 100000;
    cr_expect_eq(ACCESSES("\x48\x89\xf7", "\xf3\x48\xab\xc3").count, 1);
}

Test(access, locked_instruction_waits_for_the_stores_before_it) {
    /* mov [rsi], rcx; lock inc qword [rax] */
    struct access_list list = ACCESSES("\x48\x89\x0e\xf0\x48\xff\x00", "\xc3");
    expect_stall(list, 0x1000, true);
    cr_expect(list.accesses[1].address == 0x5000 && list.accesses[1].role == ROLE_PENDING);
}

Test(access, target_of_an_indirect_jump_leads_to_its_load) {
    /* mov rax, [rsi+8]; jmp rax; target: */
    cr_expect_eq(ACCESSES("\x48\x8b\x46\x08\xff\xe0", "\xc3").count, 0);
    state.registers[RAX] = state.registers[REGISTER_PC];
    struct access_list list = ACCESSES("\x48\x8b\x46\x08\xff\xe0", "\xc3");
    cr_expect(list.count == 1 && list.accesses[0].address == 0x5008 && list.accesses[0].role == ROLE_TARGET);
}

Test(access, call_has_its_stores_and_the_loads_of_its_target) {
    /* mov [rsi+16], rcx; mov rax, [rdi]; call [rax+8] */
    static const char code[] = "\x48\x89\x4e\x10\x48\x8b\x07\xff\x50\x08";
    g_autofree struct access_plan *plan =
        access_plan_of_call(&(struct sampled_code){span_of(code, sizeof code - 1), sizeof code - 1, true});
    struct access_list list;
    access_plan_apply(plan, &state, &(struct access_sources){0}, &list);
    cr_assert_eq(list.count, 3);
    cr_expect(list.accesses[0].address == 0x1008 && list.accesses[1].address == 0x7008 &&
              list.accesses[1].role == ROLE_TARGET);
    cr_expect(list.accesses[2].address == 0x5010 && list.accesses[2].role == ROLE_PENDING &&
              list.accesses[2].instruction == -9);
    state.known &= ~(UINT64_C(1) << RSI);
    access_plan_apply(plan, &state, &(struct access_sources){0}, &list);
    cr_expect(list.count == 2 && list.hides_store);
}

Test(access, jump_into_the_middle_of_a_loop_hides_nothing) {
    /* jne middle; top: lock inc qword [rsi]; middle: test eax, eax; je top */
    expect_stall(ACCESSES("\x75\x04\xf0\x48\xff\x06", "\x85\xc0\x74\xf8\xc3"), 0x5000, true);
}

Test(access, decoding_falls_into_step_from_any_byte) {
    /* mov rcx, imm64, many times; then mov [rsi+16], rcx */
    g_autoptr(GByteArray) code = g_byte_array_new();
    for (int i = 0; i < 20; i++)
        g_byte_array_append(code, (const uint8_t *)"\x48\xb9\x11\x22\x33\x44\x55\x66\x77\x90", 10);
    g_byte_array_append(code, (const uint8_t *)"\x48\x89\x4e\x10\xc3", 5);
    for (size_t skip = 0; skip < 10; skip++)
        expect_stall(apply(span_of(code->data + skip, code->len - skip), code->len - skip - 1, false), 0x5010, true);
}

Test(access, any_bytes_give_a_bounded_list) {
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    unsigned found = 0;
    for (int round = 0; round < 500; round++) {
        uint8_t code[2 * ACCESS_CODE_REACH];
        for (size_t i = 0; i < sizeof code; i++)
            code[i] = g_rand_boolean(random) ? (uint8_t)g_rand_int(random)
                                             : "\x48\x8b\x89\x8d\x01\x40"[g_rand_int_range(random, 0, 6)];
        struct access_list list = {0};
        apply_both_ways((struct sampled_code){span_of(code, sizeof code), ACCESS_CODE_REACH}, &list);
        cr_assert_leq(list.count, ACCESSES_MAX);
        found += list.count;
    }
    cr_expect_gt(found, 0);
}

#endif
