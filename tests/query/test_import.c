/* Importing perf's recordings: public ones, whole and damaged. */
#include <unistd.h>

#include "common/craft_files.h"
#include "common/programs.h"

SUITE(import);

static const char *public_file(const char *name) {
    return need_public_file(text_of("perfdata/%s.data", name));
}

static int64_t samples_in(const char *run) {
    return json_sum(ROWS("top", "--run", run), "samples");
}

/* What the run's row says of the import. */
static json_object *import(const char *path) {
    return json_member(json_item(ROWS("import", path), 0), "import");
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
        int64_t samples = json_int(counts, "idle_samples");
        FOR_EACH_ROW(event, json_member(counts, "events")) {
            samples += json_sum(ROWS("top", "--run", "last", "--event", json_text(event, "event")), "samples");
        }
        cr_expect_eq(samples, files[i].samples, "%s", files[i].name);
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
    cr_expect_eq(json_length(json_member(result, "rows")), 1); /* and not the kernel's line with one HITM */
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

Test(import, bundle_is_a_store_and_one_without_a_run_is_removed) {
    import(public_file("lost-samples"));
    g_autoptr(json_object) direct = query_json(path_join(store, "runs/0000000001.bundle"), ARGS("top"));
    cr_expect(samples_in("1") > 0 && json_sum(json_member(direct, "rows"), "samples") == samples_in("1"));
    write_file("store/runs/0000000002.bundle", "half");
    import(public_file("group-desc"));
    cr_expect(count_where(ROWS("events", "--run", "2"), "type", "sample") == 13 && files_of_runs() == 4);
    unlink(path_join(store, "runs/0000000001.bundle"));
    expect_refusal(RINGSIDE("top", "--run", "1"), 1, "import it again");
}

/* Samples hold an address, a pid and tid, and a call chain. */
Test(import, a_deferred_call_chain_is_joined_to_its_samples) {
    const uint64_t task = UINT64_C(7) << 32 | 7, kernel = UINT64_C(0xffffffff81000000), deferred = (uint64_t)-640;
    auto_bytes struct bytes file = {0}, body = {0};
    struct perf_event_attr attr = {PERF_TYPE_SOFTWARE, sizeof attr, .sample_period = 1000,
                                   .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_CALLCHAIN};
    forge_perf_start(&file);
    bytes_put(&body, &attr, sizeof attr);
    forge_perf_record(&file, 64, &body);
    FORGE_WORDS(&body, task, 0x1000, 0x1000, 0, 0x702f);
    forge_perf_record(&file, PERF_RECORD_MMAP, &body);
    for (uint64_t cookie = 5; cookie <= 6; cookie++) {
        FORGE_WORDS(&body, kernel, task, 4, (uint64_t)PERF_CONTEXT_KERNEL, kernel, deferred, cookie);
        size_t start = file.size;
        forge_perf_record(&file, PERF_RECORD_SAMPLE, &body);
        file.data[start + offsetof(struct perf_event_header, misc)] = PERF_RECORD_MISC_KERNEL;
    }
    FORGE_WORDS(&body, 5, 2, 0x1010, 0x1021);
    forge_perf_record(&file, 22, &body);
    cr_expect_eq(json_int(import(forge_file("deferred.data", &file)), "unknown_records"), 0);
    json_object *samples = ROWS("events", "--run", "last", "--type", "sample");
    cr_expect(g_str_has_suffix(stack_of(json_item(samples, 0)), ";p+0x10;p+0x20;"), "%s", shown(samples));
    cr_expect(!strstr(stack_of(json_item(samples, 1)), ";p+") && json_int(json_item(samples, 1), "truncated"), "%s",
              shown(samples));
}
