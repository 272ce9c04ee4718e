/* export --format perfetto, decoded by protoc without a schema. The field numbers here are from Perfetto's own. */
#include <sched.h>

#include "common/old_answers.h"
#include "common/simulated.h"

SUITE(perfetto);

static const char *trace_path(void) {
    return text_of("%s/trace.pftrace", scratch);
}

/* A message becomes a map from each field's number to the list of its values, and a string stays as protoc quotes it.
 */
static json_object *parse_message(char ***lines) {
    json_object *message = json_object_new_object();
    for (char *line; (line = **lines) && (++*lines, g_ascii_isdigit(*g_strchug(line)));) {
        char *rest = line + strspn(line, G_CSET_DIGITS);
        json_object *value = *rest == ':' ? json_object_new_string(rest + 2) : parse_message(lines);
        *rest = 0;
        if (!json_member(message, line))
            json_object_object_add(message, line, json_object_new_array());
        json_object_array_add(json_member(message, line), value);
    }
    return message;
}

static json_object *read_packets(void) {
    g_auto(GStrv) lines = g_strsplit(shell("protoc --decode_raw <trace.pftrace")->out, "\n", -1);
    json_object *owner = parsed("[]"), *trace = parse_message(&(char **){lines});
    json_object_array_add(owner, trace);
    return json_member(trace, "1");
}

static json_object *export_packets(const char *const *selection) {
    need_program("protoc");
    succeed(own(child_start_joined(
        ARGS(path_ringside(), "export", "--store", store, "--format", "perfetto", "-o", trace_path()), selection)));
    return read_packets();
}

static json_object *field(json_object *message, const char *id) {
    return json_item(json_member(message, id), 0);
}

static const char *text(json_object *message, const char *id) {
    return json_object_get_string(field(message, id)) ?: "";
}

static int64_t number(json_object *message, const char *id) {
    return g_ascii_strtoll(text(message, id), NULL, 10);
}

struct totals {
    int64_t switches, running_ns, wakeups, samples;
};

/* Also checks what Perfetto demands of a core: each switch is from the task that the last one went to. */
static void add_bundle(json_object *bundle, int64_t tid, json_object **last_on_cpu, struct totals *totals) {
    FOR_EACH_ROW(event, json_member(bundle, "2")) {
        json_object *change = field(event, "4"), **last = &last_on_cpu[number(bundle, "1")];
        totals->wakeups += number(field(event, "20"), "2") == tid;
        if (!change)
            continue;
        cr_assert_eq(number(change, "2"), number(field(*last, "4"), "6"));
        cr_assert_geq(number(event, "1"), number(*last, "1"));
        if (number(change, "2") == tid) {
            totals->switches += field(change, "4") != NULL;
            totals->running_ns += number(event, "1") - number(*last, "1");
        }
        *last = event;
    }
}

static struct totals totals_of(json_object *packets, int64_t tid) {
    struct totals totals = {0};
    json_object *last_on_cpu[CPU_SETSIZE] = {0};
    FOR_EACH_ROW(packet, packets) {
        add_bundle(field(packet, "1"), tid, last_on_cpu, &totals);
        totals.samples += number(field(packet, "66"), "3") == tid;
    }
    return totals;
}

static void expect_totals(json_object *packets, json_object *threads, json_object *profile) {
    cr_assert_gt(json_length(threads), 0);
    FOR_EACH_ROW(row, threads) {
        struct totals totals = totals_of(packets, json_int(row, "tid"));
        cr_expect_eq(totals.switches, json_int(row, "switches"), "%s", shown(row));
        cr_expect_eq(totals.running_ns, json_int(row, "running_ns"), "%s", shown(row));
        cr_expect_eq(totals.samples, samples_like(profile, row, "tid"), "%s", shown(profile));
    }
}

/* The latest of the packets' messages in field `outer`, and in that `inner`, whose `key` is `value`. */
static json_object *find(json_object *packets, const char *outer, const char *inner, const char *key,
                         const char *value) {
    json_object *found = NULL;
    int64_t found_ns = 0;
    FOR_EACH_ROW(packet, packets) {
        json_object *message = inner ? field(field(packet, outer), inner) : field(packet, outer);
        if (g_str_equal(text(message, key), value) && number(packet, "8") >= found_ns) {
            found = message;
            found_ns = number(packet, "8");
        }
    }
    cr_assert(found, "no %s in field %s", value, outer);
    return found;
}

Test(perfetto, scheduling_is_that_of_sched) {
    const char *tid = simulate_switcher("switcher", 30).sleeper;
    json_object *packets = export_packets(ARGS("--run", "switcher"));
    expect_totals(packets, ROWS("sched", "--run", "switcher"), ROWS("top", "--run", "switcher", "--by", "thread"));
    struct totals totals = totals_of(packets, g_ascii_strtoll(tid, NULL, 10));
    expect_int(totals.switches, 30);
    expect_int(totals.wakeups, 30);
    expect_int(totals.running_ns, MS(30));
    json_object *thread = find(packets, "2", "2", "1", tid);
    cr_expect_str_eq(text(thread, "2"), "\"sleeper\"");
    cr_expect_str_eq(text(find(packets, "2", "1", "1", text(thread, "3")), "3"), "\"switcher\"");
    cr_expect_eq(number(json_item(packets, 0), "13"), 1, "the first packet must begin the sequence's state");
}

/* The functions of a sample, from the outermost. */
static const char *stack_in(json_object *packets, json_object *sample) {
    const char *names = "";
    FOR_EACH_ROW(id, json_member(find(packets, "12", "7", "1", text(sample, "4")), "2")) {
        json_object *frame = find(packets, "12", "6", "1", json_object_get_string(id));
        find(packets, "12", "17", "1", text(find(packets, "12", "19", "1", text(frame, "3")), "7"));
        names = text_of("%s%s", names, text(find(packets, "12", "5", "1", text(frame, "2")), "2"));
    }
    return names;
}

Test(perfetto, a_phase_has_its_slices_and_stacks) {
    struct script *script = begin_script();
    struct script_run *run = script_begin_run(script, "phases");
    for (int i = 0; i < 2; i++) {
        script_begin_iteration(run);
        struct script_thread *thread = script_spawn(script, path_workload("quarters"), 0);
        for (int turn = 0; turn < 4; turn++) {
            script_begin_phase(run, turn % 2 ? "check" : "setup");
            script_compute(thread, MS(40), STACK("_start", "main", turn % 2 ? "validate" : "decode"));
        }
        script_exit(thread);
        script_end_iteration(run);
    }
    end_script(script);
    json_object *packets = export_packets(ARGS("--run", "last", "--phase", "setup"));
    expect_totals(packets, ROWS("sched", "--run", "last", "--phase", "setup"),
                  ROWS("top", "--run", "last", "--phase", "setup", "--by", "thread"));
    const char *phases = text(find(packets, "60", NULL, "2", "\"Phases\""), "1");
    find(packets, "11", NULL, "11", text(find(packets, "60", NULL, "2", "\"Iterations\""), "1"));
    find(packets, "11", NULL, "23", "\"not selected\"");
    int64_t in_setup = 0, setup_ns = 0, begun_ns = 0;
    FOR_EACH_ROW(packet, packets) {
        json_object *event = field(packet, "11");
        if (field(packet, "66"))
            in_setup += g_pattern_match_simple("\"_start\"\"main\"\"decode\"", stack_in(packets, field(packet, "66")));
        if (!g_str_equal(text(event, "11"), phases))
            continue;
        setup_ns += number(event, "9") == 2 && begun_ns ? number(packet, "8") - begun_ns : 0;
        begun_ns = g_str_equal(text(event, "23"), "\"setup\"") ? number(packet, "8") : 0;
    }
    expect_int(setup_ns, MS(160));
    expect_int(in_setup, 160);
}

Test(perfetto, time_without_a_recorder_is_a_gap) {
    simulate_split("split", 1);
    simulate_split("split", 1);
    json_object *packets = export_packets(NULL);
    json_object *gap = json_item(gaps_of(QUERY("sched")), 0);
    const char *pattern = text_of("\"a gap of * in the scheduler records of CPU *: %s\"", json_text(gap, "reason"));
    size_t count = 0;
    FOR_EACH_ROW(packet, packets)
    count += g_pattern_match_simple(pattern, text(field(packet, "11"), "23"));
    cr_expect_gt(count, 0, "%s", pattern);
    const char *tid = json_text(row_where(ROWS("sched"), "comm", "split"), "tid");
    expect_totals(packets, ROWS("sched", "--tid", tid), ROWS("top", "--by", "thread"));
}

Test(perfetto, odd_names_stay_text_and_an_empty_selection_says_so) {
    simulate_named("named", "w\n\033[2J\xff");
    find(export_packets(ARGS("--run", "named")), "2", "2", "2", "\"w\\\\x0a\\\\x1b[2J\\357\\277\\275\"");
    find(export_packets(ARGS("--until", "2001-01-01T00:00")), "11", NULL, "23",
         "\"the selection has no samples and no scheduling\"");
}

Test(perfetto, a_real_recording_and_one_with_migrations_and_a_loss_keep_their_totals) {
    store = OLD_STORES "/recorded";
    expect_totals(export_packets(ARGS("--run", "demo")), ROWS("sched", "--run", "demo"),
                  ROWS("top", "--run", "demo", "--by", "thread"));
    store = OLD_STORES "/simulated";
    expect_totals(export_packets(NULL), ROWS("sched"), ROWS("top", "--by", "thread"));
}
