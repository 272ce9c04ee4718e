/* Importing perf's recordings: public ones, damaged ones, and some that perf makes here. */
#include <inttypes.h>
#include <unistd.h>

#include "base/fd.h"
#include "fixture.h"
#include "wire/control.h"

SYSTEM_SUITE(import);

static const char *public_file(const char *name) {
    const char *path = path_join(PUBLIC_RECORDINGS, text_of("%s.data", name));
    if (access(path, R_OK) < 0)
        cr_skip_test("%s is absent", path);
    return path;
}

static int64_t samples_in(const char *run) {
    return json_sum(ROWS("top", "--run", run), "samples");
}

/* What the run's row says of the import. */
static json_object *import(const char *path) {
    return json_member(json_item(ROWS("import", path), 0), "import");
}

static bool has_note(json_object *result, const char *words) {
    return strstr(json_object_get_string(json_member(json_member(result, "quality"), "notes")), words);
}

static GString *load(const char *path) {
    g_autofree char *contents = NULL;
    size_t size = 0;
    cr_assert(g_file_get_contents(path, &contents, &size, NULL));
    return g_string_new_len(contents, (gssize)size);
}

static const char *save(const GString *contents, size_t size) {
    const char *path = path_join(scratch, "altered.data");
    cr_assert(g_file_set_contents_full(path, contents->str, (gssize)size, G_FILE_SET_CONTENTS_CONSISTENT, 0600, NULL));
    return path;
}

static unsigned files_of_runs(void) {
    g_autoptr(GPtrArray) names = fd_list_folder(-1, path_join(store, "runs"));
    return names ? names->len : 0;
}

static struct child *shell(const char *script) {
    return succeed(
        own(child_start(ARGS("sh", "-c", text_of("cd %s && export HOME=$PWD && %s", scratch, script)), NULL)));
}

static void need_perf(void) {
    need_recording();
    need_program("perf");
}

Test(import, every_public_recording_has_its_samples) {
    static const struct {
        const char *name;
        int64_t samples;
    } files[] = {
        {"amd-zen4-c2c-ring", 27447},
        {"amd-zen4-c2c-seqlock", 1521},
        {"intel-skx-ldlat-weightstruct", 14},
        {"cycles-callchain-systemwide", 1768},
        {"hybrid-cycles", 7},
        {"lost-samples", 191},
        {"ctx-switch-records", 2},
        {"group-desc", 13},
        {"intel-pt-auxtrace", 15},
        {"pipe-group-6.8", 21},
        {"pipe-features-6.12", 9},
        {"zstd-sleep", 8},
        {"zstd2-sleep", 7},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        json_object *counts = import(public_file(files[i].name));
        cr_expect_eq(json_int(counts, "samples"), files[i].samples, "%s", files[i].name);
        cr_expect_eq(json_length(json_member(counts, "damage")) + json_int(counts, "unknown_records"), 0);
        cr_expect_eq(samples_in(text_of("%s.data", files[i].name)), files[i].samples, "%s", files[i].name);
        for (const char *const *name = ARGS("sched", "stat", "contention", "status"); *name; name++)
            QUERY(*name);
    }
    cr_expect(has_note(QUERY("top"), "newest import"));
    cr_expect_eq(json_int(json_member(QUERY("top", "--run", "lost-samples.data"), "quality"), "lost_events"), 2);
    cr_expect_eq(count_where(ROWS("events", "--run", "group-desc.data"), "type", "sample"), 13);
}

static json_object *expect_c2c(const char *name, int loads, int stores, int local_hitm, int remote_hitm) {
    import(public_file(name));
    json_object *result = QUERY("contention", "--run", "last"), *quality = json_member(result, "quality");
    cr_expect(json_int(quality, "loads") == loads && json_int(quality, "stores") == stores);
    cr_expect(json_int(quality, "local_hitm") == local_hitm && json_int(quality, "remote_hitm") == remote_hitm);
    json_object *worst = json_item(json_member(result, "rows"), 0);
    cr_expect_str_eq(json_text(worst, "method"), "hardware");
    cr_expect_eq(json_int(worst, "hitm"), 2);
    return worst;
}

Test(import, amd_recordings_agree_with_perf_c2c) {
    json_object *worst = expect_c2c("amd-zen4-c2c-ring", 6078, 1078, 0, 3);
    cr_expect_str_eq(json_text(worst, "address"), "0x624b89b17180");
    cr_expect_eq(json_int(worst, "stores"), 99);
    worst = expect_c2c("amd-zen4-c2c-seqlock", 330, 101, 1, 2);
    cr_expect_str_eq(json_text(worst, "address"), "0x632e0e5a5f80");
    cr_expect_eq(json_int(worst, "stores"), 10);
}

Test(import, cut_or_damaged_recording_gives_what_is_whole) {
    g_autoptr(GString) file = load(public_file("amd-zen4-c2c-ring"));
    int64_t samples = json_int(import(save(file, file->len / 2)), "samples");
    cr_expect(samples > 12000 && samples < 14000 && samples == samples_in("last"));
    cr_expect(has_note(QUERY("top"), "cut short"));

    json_object *counts = import(save(file, file->len - 100));
    cr_expect(json_int(counts, "samples") == 27447 && json_length(json_member(counts, "damage")) == 1);

    memset(file->str + file->len / 2, 0xff, 1000);
    counts = import(save(file, file->len));
    cr_expect(samples_in("last") > 27447 - 20 && samples_in("last") < 27447);
    cr_expect_gt(json_int(counts, "damaged_bytes"), 900);

    unsigned before = files_of_runs();
    expect_refusal(RINGSIDE("import", save(file, 60)), 1, "cut short");
    cr_expect_eq(files_of_runs(), before);
}

Test(import, unknown_records_are_skipped_and_counted) {
    g_autoptr(GString) file = load(public_file("pipe-group-6.8"));
    g_string_insert_len(file, 16, "\310\0\0\0\0\0\020\0whatever", 16);
    json_object *counts = import(save(file, file->len));
    cr_expect(json_int(counts, "unknown_records") == 1 && json_int(counts, "samples") == 21);
    cr_expect_eq(json_length(json_member(counts, "damage")), 0);
}

Test(import, no_altered_recording_crashes_or_leaves_half_a_run) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    unsigned imported = 0;
    for (const char *const *name = ARGS("ctx-switch-records", "pipe-group-6.8", "zstd2-sleep", "lost-samples"); *name;
         name++) {
        for (int i = 0; i < 25; i++) {
            g_autoptr(GString) file = load(public_file(*name));
            for (int k = 0; k < 30; k++)
                file->str[g_rand_int_range(random, 8, (int)file->len)] = (char)g_rand_int(random);
            int status = RINGSIDE("import", save(file, file->len))->status;
            cr_assert_leq(status, 1, "%s, round %d", *name, i);
            imported += status == 0;
            cr_assert_eq(files_of_runs(), 2 * imported);
            if (status == 0)
                QUERY("top");
        }
    }
}

Test(import, other_files_are_refused_by_name) {
    expect_refusal(RINGSIDE("import", path_ringside()), 1, "ringside: it is an ELF file");
    expect_refusal(RINGSIDE("import", write_file("a.txt", "# perf script\n")), 1, "a.txt: it is text");
    expect_refusal(RINGSIDE("import", write_file("b", "")), 1, "empty");
    expect_refusal(RINGSIDE("import", write_file("c", "\037\213 and so on")), 1, "gzip");
    expect_refusal(RINGSIDE("import", write_file("d", "2ELIFREP and so on")), 1, "big-endian");
    expect_refusal(RINGSIDE("import", "/dev/zero"), 1, "not a perf recording");
    expect_refusal(RINGSIDE("import", scratch), 1, "folder");
    expect_refusal(RINGSIDE("import", path_join(scratch, "absent")), 1, "No such file");
    expect_refusal(RINGSIDE("import"), 2, "name one recording");
    cr_expect_lt(access(store, F_OK), 0);
}

Test(import, daemon_takes_imports_within_the_budget) {
    const char *large = public_file("amd-zen4-c2c-ring");
    struct child *daemon = start_daemon(ARGS("--mode", "runs", "--max-size", "2M"));
    for (int i = 0; i < 12; i++)
        succeed(RINGSIDE("import", "--name", "ring", "--tag", "a=b", large));
    cr_expect_eq(samples_in("ring"), 27447);
    json_object *runs = ROWS("runs");
    cr_expect_str_eq(json_text(json_member(json_item(runs, 0), "tags"), "a"), "b");
    cr_expect(json_length(runs) < 12 && files_of_runs() == 2 * json_length(runs));
    cr_expect_leq(folder_bytes(store), 600 << 10);

    /* A client that leaves halfway. */
    int fd = control_connect(store, NULL);
    g_autoptr(json_object) request = control_request("import");
    doc_set_int(request, "start_ns", 1);
    doc_set_int(request, "end_ns", 2);
    doc_set_int(request, "size", 1 << 20);
    g_autoptr(GError) error = NULL;
    cr_assert_lt(control_call(fd, request, 10000, NULL, &error), 0);
    cr_expect(strstr(error->message, "does not fit"), "%s", error->message);
    doc_set_int(request, "size", 10);
    cr_assert_eq(control_call(fd, request, 10000, NULL, NULL), 0);
    close(fd);
    stop_daemon(daemon);
    cr_expect_eq(files_of_runs(), 2 * json_length(ROWS("runs")));
}

Test(import, bundle_is_a_store_and_one_without_a_run_is_removed) {
    import(public_file("lost-samples"));
    g_autoptr(json_object) direct = query_json(path_join(store, "runs/0000000001.bundle"), ARGS("top"));
    cr_expect_eq(json_sum(json_member(direct, "rows"), "samples"), 191);
    write_file("store/runs/0000000002.bundle", "half");
    import(public_file("group-desc"));
    cr_expect(samples_in("2") == 13 && files_of_runs() == 4);
    unlink(path_join(store, "runs/0000000001.bundle"));
    expect_refusal(RINGSIDE("top", "--run", "1"), 1, "import it again");
}

static void expect_as_perf_reports(const char *flags) {
    shell(text_of("perf record -q -e cpu-clock -F 999 %s -o perf.data %s 0.3", flags, path_workload("split")));
    const char *report = shell("perf report -i perf.data --stdio --no-children -g none -F sample,sym 2>&1")->out;
    import(path_join(scratch, "perf.data"));
    json_object *rows = ROWS("top");
    g_auto(GStrv) lines = g_strsplit(report, "\n", -1);
    int64_t total = 0, compared = 0;
    for (char **line = lines; *line; line++) {
        int64_t samples = g_ascii_strtoll(*line, NULL, 10);
        char *name = strstr(*line, "burn_");
        total += samples;
        if (name && ++compared)
            cr_expect_eq(json_int(row_where(rows, "function", g_strchomp(name)), "samples"), samples, "%s", flags);
    }
    cr_expect(compared >= 2 && json_sum(rows, "samples") == total, "%s: %s", flags, report);
    expect_near("CPU time", json_sum(rows, "self_ns"), total * 1001001, 0.001, 0);
    if (strstr(flags, "dwarf"))
        cr_expect_gt(json_int(row_where(rows, "function", "main"), "total_ns"), total * 900000);
}

Test(import, recordings_made_here_agree_with_perf_report) {
    need_perf();
    expect_as_perf_reports("");
    expect_as_perf_reports("-g --sample-cpu --buildid-mmap");
    expect_as_perf_reports("--call-graph dwarf");
    expect_as_perf_reports("--no-timestamp");
}

Test(import, pipe_from_perf) {
    need_perf();
    shell(text_of("perf record -q -e cpu-clock --buildid-mmap -o - %s 0.2 | %s import --store store -",
                  path_workload("split"), path_ringside()));
    cr_expect_str_eq(json_text(json_item(ROWS("top", "--run", "stdin"), 0), "function"), "burn_seventy");
}

Test(import, names_come_only_from_a_binary_with_the_build_id) {
    need_perf();
    const char *data = path_join(scratch, "perf.data");
    g_setenv("HOME", path_join(scratch, "elsewhere"), TRUE);
    shell(text_of("cp %s program && perf record -q -e cpu-clock ./program 0.2 && "
                  "perf record -q -B -e cpu-clock -o bare.data ./program 0.1",
                  path_workload("split")));
    import(path_join(scratch, "bare.data"));
    cr_expect(!json_find(ROWS("top"), "function", "burn_seventy") && has_note(QUERY("top"), "no build ids"));

    shell(text_of("mkdir kept && mv program kept && cp %s program", path_workload("mangled")));
    import(data);
    cr_expect(g_str_has_prefix(json_text(json_item(ROWS("top"), 0), "function"), "program"));
    row_where(ROWS("top", "--debug-dir", path_join(scratch, "kept")), "function", "burn_seventy");
    succeed(RINGSIDE("import", "--debug-dir", path_join(scratch, "kept"), data));
    row_where(ROWS("top"), "function", "burn_seventy");
    g_setenv("HOME", scratch, TRUE);
    import(data);
    shell("rm -r .debug kept");
    row_where(ROWS("top"), "function", "burn_seventy");
}

Test(import, switch_records_agree_with_the_threads_own_counts) {
    need_perf();
    for (const char *const *flags = ARGS("", "--sample-cpu", "-a"); *flags; flags++) {
        struct child *storm = shell(text_of("perf record -q -m 8M -e cpu-clock -F 99 --switch-events %s %s 0.1", *flags,
                                            path_workload("storm")));
        import(path_join(scratch, "perf.data"));
        json_object *result = QUERY("sched", "--comm", "storm");
        expect_near("switches", json_sum(json_member(result, "rows"), "switches"), printed_number(storm, "switches"),
                    0.01, 30);
        cr_expect(has_note(result, "no wake-ups"));
    }
}
