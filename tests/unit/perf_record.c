/* The parser of perf records, on records laid out as perf_event_open(2) describes. */
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "fixture.h"
#include "perf/record.h"

/* Two 32-bit fields, and a record's header, as words of a little-endian host. */
#define PAIR(first, second) ((uint64_t)(second) << 32 | (first))
#define HEADER(type, misc) PAIR(type, misc)
#define TRAILER PAIR(10, 11), 5000, PAIR(3, 0)
#define NAME_AB 0x6261

static const struct perf_event_attr attr = {
    .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD |
                   PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
    .sample_regs_user = 0x101,
    .sample_id_all = 1,
};

/* After the period: a chain of two, two registers, and 8 of 16 bytes of stack. */
static const uint64_t sample[] = {HEADER(PERF_RECORD_SAMPLE, 0), 0x401000, TRAILER, 99, 2,   0xa, 0xb,
                                  PERF_SAMPLE_REGS_ABI_64,       0xc,      0xd,     16, 0xe, 0xf, 8};

static struct perf_record parse(const uint64_t *words, size_t size) {
    struct perf_record record;
    cr_assert_eq(perf_record_parse(&attr, span_of(words, size), &record), 0);
    cr_assert(record.time_ns == 5000 && record.cpu == 3);
    return record;
}

Test(perf_record, sample) {
    struct perf_record record = parse(sample, sizeof sample);
    cr_assert(record.pid == 10 && record.tid == 11 && record.sample.ip == 0x401000 && record.sample.period == 99);
    cr_assert(span_left(&record.sample.chain) == 16 && span_u64(&record.sample.chain) == 0xa);
    cr_assert(span_left(&record.sample.registers) == 16 && span_u64(&record.sample.registers) == 0xc);
    cr_assert(span_left(&record.sample.stack) == 8 && span_u64(&record.sample.stack) == 0xe);
}

Test(perf_record, a_kernel_thread_has_no_user_state) {
    const uint64_t words[] = {HEADER(PERF_RECORD_SAMPLE, 0), 1, TRAILER, 99, 0, PERF_SAMPLE_REGS_ABI_NONE, 0};
    struct perf_record record = parse(words, sizeof words);
    cr_assert(span_left(&record.sample.registers) == 0 && span_left(&record.sample.stack) == 0);
}

Test(perf_record, fields_after_a_branch_stack_are_found) {
    const uint64_t with_counters = 1 << 19;
    const struct {
        uint64_t type, count, words;
    } cases[] = {{0, 0, 0}, {0, 2, 6}, {PERF_SAMPLE_BRANCH_HW_INDEX, 2, 7}, {with_counters, 2, 8}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct perf_event_attr branching = {.sample_type =
                                                PERF_SAMPLE_IP | PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_DATA_SRC,
                                            .branch_sample_type = PERF_SAMPLE_BRANCH_ANY | cases[i].type};
        uint64_t words[12] = {HEADER(PERF_RECORD_SAMPLE, 0), 0x401000, cases[i].count};
        words[3 + cases[i].words] = 77;
        struct perf_record record;
        cr_assert_eq(perf_record_parse(&branching, span_of(words, (4 + cases[i].words) * sizeof *words), &record), 0);
        cr_expect_eq(record.sample.data_source, 77, "case %zu", i);
    }
}

Test(perf_record, a_cut_sample_or_a_huge_count_is_refused) {
    struct perf_record record;
    for (size_t size = 0; size < sizeof sample; size++) {
        g_autofree void *cut = g_memdup2(sample, size);
        cr_assert_eq(perf_record_parse(&attr, span_of(cut, size), &record), -EBADMSG, "cut to %zu", size);
    }
    g_autofree uint64_t *words = g_memdup2(sample, sizeof sample);
    words[6] = (UINT64_C(1) << 61) + 2; /* times 8, this wraps around to the true size of the chain */
    cr_assert_eq(perf_record_parse(&attr, span_of(words, sizeof sample), &record), -EBADMSG);
}

Test(perf_record, both_forms_of_mapping) {
    const uint64_t new[] = {HEADER(PERF_RECORD_MMAP2, 0), PAIR(20, 21), 0x1000, 0x2000, 0x3000, PAIR(8, 1), 77, 5,
                            PAIR(PROT_EXEC, MAP_PRIVATE), NAME_AB,      TRAILER};
    struct perf_record record = parse(new, sizeof new);
    struct perf_mapping mapping = record.mapping;
    cr_assert(record.pid == 20 && mapping.start == 0x1000 && mapping.size == 0x2000 && mapping.file_offset == 0x3000);
    cr_assert(mapping.device == makedev(8, 1) && mapping.inode == 77 && mapping.generation == 5);
    cr_assert(mapping.protection == PROT_EXEC && mapping.flags == MAP_PRIVATE && g_str_equal(mapping.path, "ab"));

    const uint64_t old[] = {HEADER(PERF_RECORD_MMAP, 0), PAIR(20, 21), 0x1000, 0x2000, 0, NAME_AB, TRAILER};
    record = parse(old, sizeof old);
    cr_assert(record.type == PERF_RECORD_MMAP2 && record.mapping.protection & PROT_EXEC);
    cr_assert_str_eq(record.mapping.path, "ab");
}

Test(perf_record, tasks_and_losses) {
    const uint64_t fork[] = {HEADER(PERF_RECORD_FORK, 0), PAIR(1, 2), PAIR(3, 4), 4999, TRAILER};
    struct perf_record record = parse(fork, sizeof fork);
    cr_assert(record.pid == 1 && record.task.parent_pid == 2 && record.tid == 3 && record.task.parent_tid == 4);
    const uint64_t comm[] = {HEADER(PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC), PAIR(1, 2), NAME_AB, TRAILER};
    record = parse(comm, sizeof comm);
    cr_assert(record.misc == PERF_RECORD_MISC_COMM_EXEC && record.tid == 2 && g_str_equal(record.comm, "ab"));
    const uint64_t lost[] = {HEADER(PERF_RECORD_LOST, 0), 1, 42, TRAILER};
    cr_assert_eq(parse(lost, sizeof lost).lost, 42);
    const uint64_t unknown[] = {HEADER(63, 0), 1, 2, 3, TRAILER};
    cr_assert_eq(parse(unknown, sizeof unknown).type, 63);
}

Test(perf_record, a_name_must_end_before_the_trailer) {
    const uint64_t comm[] = {HEADER(PERF_RECORD_COMM, 0), PAIR(1, 2), UINT64_MAX, TRAILER};
    struct perf_record record;
    cr_assert_eq(perf_record_parse(&attr, span_of(comm, sizeof comm), &record), -EBADMSG);
    cr_assert_eq(perf_record_parse(&attr, span_of(comm, 16), &record), -EBADMSG);
}
