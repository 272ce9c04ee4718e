/* Records through the codec and back. */
#include "fixture.h"
#include "format/decoder.h"
#include "format/dictionary_entry.h"
#include "format/encoder.h"

enum {
    TASK_COUNT = 5
};

static struct task_info tasks[TASK_COUNT];
static struct event_info event = {.name = "cycles"};
static struct region region = {.name = "[heap]", .start = 0x1000};
static struct module module = {.kind = MODULE_FILE, .path = "/bin/true"};
static const struct frame frames[] = {{&module, 1}, {&module, UINT64_MAX}, {&module, 3}};

static struct entry_table table;
static struct dictionary_writer writer = {&table};
static struct bytes taken;
static struct dictionary dictionary;
static struct encoder encoder;
static struct decoder decoder;
static struct bytes payload;

static void set_up(void) {
    for (uint32_t i = 0; i < TASK_COUNT; i++) {
        tasks[i] = (struct task_info){.tid = 100 + i, .pid = 100, .comm = "worker"};
        entry_hash(ENTRY_TASK, &tasks[i].entry);
    }
    entry_hash(ENTRY_EVENT, &event.entry);
    entry_hash(ENTRY_REGION, &region.entry);
    entry_hash(ENTRY_MODULE, &module.entry);
    encoder_begin(&encoder, &writer, START_NS);
}

static void tear_down(void) {
    dictionary_writer_reset(&writer);
    entry_table_clear(&table);
    bytes_clear(&taken);
    dictionary_clear(&dictionary);
    encoder_clear(&encoder);
    decoder_clear(&decoder);
    bytes_clear(&payload);
}

TestSuite(codec, .init = set_up, .fini = tear_down);

static void turn_around(void) {
    payload.size = 0;
    encoder_finish(&encoder, &payload);
    cr_assert_eq(dictionary_load(&dictionary, dictionary_take_new(&writer, &taken)), 0);
    decoder_begin(&decoder, &dictionary, START_NS, span_of(payload.data, payload.size));
}

static uint32_t below(GRand *random, int32_t limit) {
    return g_rand_int_range(random, 0, limit);
}

static const struct task_info *random_task(GRand *random) {
    uint32_t index = below(random, TASK_COUNT + 1);
    return index < TASK_COUNT ? &tasks[index] : NULL;
}

static int64_t random_ns(GRand *random) {
    return (int64_t)(random_number(random) >> 20);
}

static struct waker random_waker(GRand *random) {
    return (struct waker){below(random, WAKER_INTERRUPT + 1), g_rand_int(random), below(random, 512),
                          random_task(random)};
}

static struct offcpu_times random_history(GRand *random) {
    return below(random, 2) ? (struct offcpu_times){random_ns(random), random_ns(random), random_waker(random)}
                            : (struct offcpu_times){0};
}

static struct record random_record(GRand *random, int64_t time_ns, const struct task_info **running) {
    struct record r = {.type = below(random, RECORD_TYPE_COUNT), .time_ns = time_ns};
    switch (r.type) {
    case RECORD_LOST:
        r.duration_ns = random_ns(random);
        r.lost = (typeof(r.lost)){below(random, LOST_KIND_COUNT), random_number(random)};
        return r;
    case RECORD_ACCESS:
        r.access = (typeof(r.access)){&region,
                                      random_number(random),
                                      below(random, 65),
                                      below(random, 16),
                                      (int64_t)below(random, 200) - 100,
                                      below(random, 3)};
        return r;
    case RECORD_ACTIVITY:
        r.duration_ns = random_ns(random);
        r.activity = (typeof(r.activity)){random_ns(random), random_number(random), random_number(random), UINT64_MAX};
        return r;
    case RECORD_COUNTER:
        r.duration_ns = random_ns(random);
        r.counter = (typeof(r.counter)){&event, random_number(random), random_ns(random), random_ns(random)};
        return r;
    case RECORD_COST:
        r.duration_ns = random_ns(random);
        r.cost = (typeof(r.cost)){random_ns(random), random_number(random), random_ns(random)};
        return r;
    case RECORD_TOTALS:
        r.duration_ns = random_ns(random);
        r.totals = (struct task_totals){below(random, 1 << 30), below(random, 1000), below(random, 3),
                                        random_ns(random), random_ns(random)};
        break;
    case RECORD_RUNTIME:
        r.duration_ns = random_ns(random);
        r.runtime = (typeof(r.runtime)){below(random, 2) ? &event : NULL, below(random, RUNTIME_WORK_COUNT),
                                        below(random, 1 << 30), random_ns(random), random_ns(random)};
        break;
    case RECORD_DISK:
        r.duration_ns = random_ns(random);
        r.disk = (typeof(r.disk)){&event, below(random, DISK_OPERATION_COUNT), below(random, 1 << 30),
                                  (uint64_t)random_ns(random), random_ns(random)};
        break;
    case RECORD_INTERRUPT:
        r.duration_ns = random_ns(random);
        r.interrupt = (typeof(r.interrupt)){.source = &event, .kind = below(random, INTERRUPT_TRACING + 1)};
        return r;
    case RECORD_FREQUENCY:
        r.duration_ns = random_ns(random);
        r.frequency_hz = random_ns(random);
        return r;
    case RECORD_SWITCH:
        r.task = *running;
        *running = random_task(random);
        r.context_switch = (typeof(r.context_switch)){below(random, STATE_PARKED + 1), below(random, 2), *running,
                                                      random_history(random)};
        return r;
    case RECORD_RUNNING:
        r.task = *running = random_task(random);
        return r;
    case RECORD_SAMPLE:
        r.sample = (typeof(r.sample)){&event, below(random, 16), random_number(random), random_ns(random),
                                      frames, below(random, 4)};
        break;
    case RECORD_WAKEUP:
        r.wakeup = random_waker(random);
        break;
    case RECORD_OFF_CPU:
        r.off_cpu = (typeof(r.off_cpu)){below(random, 2), random_history(random)};
        break;
    case RECORD_MIGRATE:
        r.migrate.from_cpu = below(random, 512);
        break;
    case RECORD_LIFE:
        r.life.kind = below(random, LIFE_EXIT + 1);
        break;
    default:
        break;
    }
    r.task = random_task(random);
    return r;
}

static bool same_task(const struct task_info *a, const struct task_info *b) {
    return a && b ? a->tid == b->tid : a == b;
}

static bool same_waker(const struct waker *a, const struct waker *b) {
    return a->kind == b->kind && a->number == b->number && a->cpu == b->cpu && same_task(a->task, b->task);
}

static bool same_history(const struct offcpu_times *a, const struct offcpu_times *b) {
    return a->blocked_ns == b->blocked_ns && a->waiting_ns == b->waiting_ns && same_waker(&a->waker, &b->waker);
}

static bool same_stack(const struct record *written, uint32_t id) {
    for (uint32_t i = 0; i < written->sample.frame_count; i++) {
        const struct stack_node *node = dictionary_node(&dictionary, id);
        if (!node || node->frame.offset != written->sample.frames[i].offset)
            return false;
        id = node->parent;
    }
    return id == 0;
}

#define SAME(field) (a->field == b->field)

static bool same_record(const struct record *a, const struct record *b) {
    if (!SAME(type) || !SAME(time_ns) || !SAME(duration_ns) || !same_task(a->task, b->task))
        return false;
    switch (a->type) {
    case RECORD_LOST:
        return SAME(lost.kind) && SAME(lost.count);
    case RECORD_SAMPLE:
        return g_str_equal(b->sample.event->name, event.name) && SAME(sample.flags) && SAME(sample.period) &&
               SAME(sample.weight_ns) && same_stack(a, b->sample.stack);
    case RECORD_SWITCH:
        return SAME(context_switch.state) && SAME(context_switch.voluntary) &&
               same_task(a->context_switch.next, b->context_switch.next) &&
               same_history(&a->context_switch.offcpu, &b->context_switch.offcpu);
    case RECORD_WAKEUP:
        return same_waker(&a->wakeup, &b->wakeup);
    case RECORD_OFF_CPU:
        return SAME(off_cpu.runnable) && same_history(&a->off_cpu.offcpu, &b->off_cpu.offcpu);
    case RECORD_MIGRATE:
        return SAME(migrate.from_cpu);
    case RECORD_ACCESS:
        return SAME(access.region->start) && SAME(access.offset) && SAME(access.size) && SAME(access.flags) &&
               SAME(access.instruction) && SAME(access.field);
    case RECORD_LIFE:
        return SAME(life.kind);
    case RECORD_ACTIVITY:
        return SAME(activity.busy_ns) && SAME(activity.switches) && SAME(activity.wakeups) && SAME(activity.migrations);
    case RECORD_COUNTER:
        return g_str_equal(b->counter.event->name, event.name) && SAME(counter.value) && SAME(counter.enabled_ns) &&
               SAME(counter.running_ns);
    case RECORD_COST:
        return SAME(cost.cpu_ns) && SAME(cost.resident_bytes) && SAME(cost.kernel_ns);
    case RECORD_TOTALS:
        return SAME(totals.voluntary) && SAME(totals.involuntary) && SAME(totals.migrations) &&
               SAME(totals.running_ns) && SAME(totals.waiting_ns);
    case RECORD_INTERRUPT:
        return g_str_equal(b->interrupt.source->name, event.name) && SAME(interrupt.kind);
    case RECORD_RUNTIME:
        return !a->runtime.cause == !b->runtime.cause && SAME(runtime.work) && SAME(runtime.count) &&
               SAME(runtime.ns) && SAME(runtime.ago_ns);
    case RECORD_DISK:
        return g_str_equal(b->disk.device->name, event.name) && SAME(disk.operation) && SAME(disk.requests) &&
               SAME(disk.bytes) && SAME(disk.ago_ns);
    case RECORD_FREQUENCY:
        return SAME(frequency_hz);
    default:
        return true;
    }
}

/* A new decoder for each block, as a query that skips blocks has. */
static size_t round_trip(const struct record *records, size_t count) {
    encoder_begin(&encoder, &writer, START_NS);
    for (size_t i = 0; i < count; i++)
        encoder_add(&encoder, &records[i]);
    decoder_clear(&decoder);
    turn_around();
    struct record decoded;
    for (size_t i = 0; i < count; i++)
        if (decoder_next(&decoder, &decoded) != 1 || !same_record(&records[i], &decoded))
            cr_assert_fail("record %zu, a %s, came back changed", i, record_type_name(records[i].type));
    cr_assert(decoder_next(&decoder, &decoded) == 0 && decoder_size_left(&decoder) == 0);
    return payload.size;
}

static void round_trip_random(GRand *random) {
    struct record records[200];
    const struct task_info *running = NULL;
    int64_t time_ns = START_NS;
    for (size_t i = 0; i < G_N_ELEMENTS(records); i++) {
        time_ns += random_ns(random);
        records[i] = random_record(random, time_ns, &running);
    }
    round_trip(records, G_N_ELEMENTS(records));
}

Test(codec, any_records_come_back_as_they_were) {
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    for (int block = 0; block < 200; block++)
        round_trip_random(random);
}

Test(codec, a_history_that_the_block_implies_takes_no_room) {
    const struct waker waker = {WAKER_TASK, 0, 3, &tasks[1]};
    struct record records[] = {
        {RECORD_RUNNING, START_NS, .task = &tasks[0]},
        {RECORD_SWITCH, START_NS + 10, .task = &tasks[0], .context_switch = {STATE_SLEEPING, true, &tasks[1]}},
        {RECORD_WAKEUP, START_NS + 30, .task = &tasks[0], .wakeup = waker},
        {RECORD_SWITCH, START_NS + 35, .task = &tasks[1],
         .context_switch = {STATE_RUNNABLE, false, &tasks[0], {20, 5, waker}}},
        {RECORD_SWITCH, START_NS + 50, .task = &tasks[0], .context_switch = {STATE_DEAD, true, &tasks[1], {0, 15}}},
    };
    /* The length of the fields, then a byte for each number of each record; a history has six. */
    const size_t implied = 1 + 3 + 5 + 7 + 5 + 5;
    cr_assert_eq(round_trip(records, G_N_ELEMENTS(records)), implied);
    records[3].context_switch.offcpu.blocked_ns++;
    cr_assert_eq(round_trip(records, G_N_ELEMENTS(records)), implied + 6);
}

Test(codec, time_never_runs_backwards) {
    encoder_add(&encoder, &(struct record){RECORD_LEFT, START_NS + 100});
    encoder_add(&encoder, &(struct record){RECORD_LEFT, START_NS + 50});
    turn_around();
    struct record record;
    for (int i = 0; i < 2; i++)
        cr_assert(decoder_next(&decoder, &record) == 1 && record.time_ns == START_NS + 100);
}

Test(codec, unknown_types_and_extra_fields_are_skipped) {
    const uint8_t block[] = {14, 99, 3, 0xff, 0xff, 0xff, RECORD_COST, 5, 1, 2, 3, 44, 55, RECORD_LEFT, 0, 10, 20, 30};
    struct record record;
    decoder_begin(&decoder, &dictionary, 0, span_of(block, sizeof block));
    cr_assert_eq(decoder_next(&decoder, &record), 1);
    cr_assert(record.type == RECORD_COST && record.time_ns == 30 && record.cost.resident_bytes == 3);
    cr_assert(decoder_next(&decoder, &record) == 1 && record.type == RECORD_LEFT && record.time_ns == 60);
    cr_assert_eq(decoder_next(&decoder, &record), 0);
}

static int decode_all(const uint8_t *data, size_t size) {
    struct record record;
    int r = 0;
    decoder_begin(&decoder, &dictionary, START_NS, span_of(data, size));
    while ((r = decoder_next(&decoder, &record)) > 0) {
        if (record.type >= RECORD_TYPE_COUNT || record.duration_ns < 0 || record.time_ns < START_NS)
            cr_assert_fail("an impossible record of type %d", record.type);
    }
    return r;
}

Test(codec, a_cut_payload_is_refused) {
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    round_trip_random(random);
    for (size_t size = 1; size < payload.size; size += 7) {
        g_autofree uint8_t *cut = g_memdup2(payload.data, size);
        cr_assert_eq(decode_all(cut, size), -EBADMSG, "cut to %zu", size);
    }
}

Test(codec, garbage_gives_possible_records_or_an_error) {
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    round_trip_random(random);
    int refused = 0;
    for (int round = 0; round < 3000; round++) {
        g_autofree uint8_t *garbage = g_memdup2(payload.data, payload.size);
        for (int i = 0; i <= round % 50; i++)
            garbage[below(random, (int32_t)payload.size)] = g_rand_int(random);
        refused += decode_all(garbage, payload.size) == -EBADMSG;
    }
    cr_assert_gt(refused, 1000);
}
