/* The right names, however a binary was linked, stripped, replaced or hidden. */
#include <errno.h>
#include <sched.h>
#include <sys/mount.h>

#include "common/programs.h"

LIVE_SUITE(binaries);

#define SPLIT_DEBUG "objcopy --only-keep-debug hot hot.debug; strip hot; "

static void expect_linked(const char *linker) {
    need_program(text_of("ld.%s", linker));
    const char *const *kinds = ARGS("-pie", "-no-pie", "-static", "-static-pie");
    for (const char *const *kind = kinds; *kind; kind++)
        compile(text_of("gcc -g -fPIE -fuse-ld=%s %s", linker, *kind), "hot.c", text_of("hot%s", *kind));
    record_shell(NULL, "for program in hot-*; do ./$program 0.12; done");
    for (const char *const *kind = kinds; *kind; kind++) {
        const char *name = text_of("hot%s", *kind);
        expect_stacks(ROWS("events", "--run", "last", "--type", "sample", "--comm", name), ";hot_spot;",
                      ";hot_spot;outer;main;", 50);
        json_object *line = json_item(ROWS("top", "--run", "last", "--by", "line", "--comm", name), 0);
        cr_expect_str_eq(json_text(line, "module"), name);
        cr_expect_eq(json_int(line, "line"), marked_line("hot.c", "hot"), "%s: %s", *kind, shown(line));
    }
}

Test(binaries, linked_by_bfd) {
    expect_linked("bfd");
}

Test(binaries, linked_by_lld) {
    expect_linked("lld");
}

Test(binaries, linked_by_mold) {
    expect_linked("mold");
}

/* A command that returns once the daemon has seen all that came before. */
static const char *await_daemon(void) {
    return text_of("%s runs --store store >/dev/null", path_ringside());
}

/* The builds have one size and one layout, so that nothing but their contents tells them apart. */
static void expect_each_build(const char *flags, const char *install) {
    compile(text_of("gcc -g -DHOT=build_one %s", flags), "hot.c", "one");
    compile(text_of("gcc -g -DHOT=build_two %s", flags), "hot.c", "two");
    record_shell(NULL,
                 text_of("for build in one two; do %s $build hot; ./hot 0.15 & echo $build $!; wait; %s; done >pids; "
                         "rm -f hot one two",
                         install, await_daemon()));
    struct child *pids = shell("cat pids");
    for (const char *const *build = ARGS("one", "two"); *build; build++) {
        json_object *rows = ROWS("top", "--run", "last", "--pid", text_of("%d", (int)printed_number(pids, *build)));
        cr_expect_str_eq(json_text(json_item(rows, 0), "function"), text_of("build_%s", *build));
        cr_expect(row_where(rows, "function", "main"));
    }
}

Test(binaries, replaced_at_one_path_and_deleted) {
    expect_each_build("-Wl,--build-id", "mv");
}

Test(binaries, overwritten_in_place_and_deleted) {
    expect_each_build("-Wl,--build-id", "cp");
}

Test(binaries, replaced_without_a_build_id) {
    expect_each_build("-Wl,--build-id=none", "install");
}

Test(binaries, overwritten_in_place_without_a_build_id) {
    expect_each_build("-Wl,--build-id=none", "cp");
}

Test(binaries, overwritten_run_and_deleted_behind_the_daemons_back_takes_no_old_name) {
    compile("gcc -DHOT=build_one", "hot.c", "hot");
    compile("gcc -DHOT=build_two", "hot.c", "two");
    struct child *daemon = start_daemon(NULL);
    struct child *run = record_shell(
        NULL,
        text_of("./hot 0.05; %s; kill -STOP %d; cp two hot; ./hot 0.05 & echo pid $!; wait; rm hot; kill -CONT %d",
                await_daemon(), daemon->pid, daemon->pid));
    json_object *rows = ROWS("top", "--run", "last", "--pid", text_of("%d", (int)printed_number(run, "pid")));
    cr_expect(count_where(rows, "module", "hot") > 0 && count_where(rows, "function", "build_one") == 0, "%s",
              shown(rows));
}

#define CP_WITH_OLD_TIME "touch -d yesterday one; touch -r one two; cp -p"

Test(binaries, overwritten_with_the_same_size_and_time) {
    expect_each_build("-Wl,--build-id", CP_WITH_OLD_TIME);
}

Test(binaries, overwritten_with_the_same_size_and_time_without_a_build_id) {
    expect_each_build("-Wl,--build-id=none", CP_WITH_OLD_TIME);
}

/* It is too large to be copied, so the daemon has only the file itself, whose time of change moves. */
Test(binaries, renamed_and_linked_while_it_runs) {
    compile("gcc -g", "hot.c", "hot");
    shell("truncate -s 3M hot");
    record_shell(NULL, "./hot 0.3 & until [ $(readlink /proc/$!/exe) = $PWD/hot ]; do :; done; "
                       "for i in 1 2 3 4; do sleep 0.05; ln hot link$i; done; mv hot moved; wait");
    expect_hot("hot_spot", "hot");
    cr_expect_eq(json_int(json_item(ROWS("top", "--run", "last", "--by", "line", "--comm", "hot"), 0), "line"),
                 marked_line("hot.c", "hot"));
}

Test(binaries, dated_ahead_of_the_clock) {
    compile("gcc -shared -fPIC", "files_ahead.c", "ahead.so");
    compile("gcc", "hot.c", "hot");
    g_setenv("LD_PRELOAD", path_join(scratch, "ahead.so"), TRUE);
    start_daemon(NULL);
    g_unsetenv("LD_PRELOAD");
    record_shell(NULL, "exec ./hot 0.15");
    expect_hot("hot_spot", "hot");
}

static void mount_volume(void) {
    need_namespaces("-m");
    compile("gcc -g", "hot.c", "hot");
    shell("mkdir volume");
    cr_assert(unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
              mount("none", path_join(scratch, "volume"), "tmpfs", 0, NULL) == 0);
    shell("mv hot volume");
    start_daemon(NULL);
}

Test(binaries, volume_can_be_unmounted_when_the_run_is_over) {
    mount_volume();
    record_shell(NULL, "volume/hot 0.15");
    cr_expect_eq(umount(path_join(scratch, "volume")), 0, "%s", g_strerror(errno));
    expect_hot("hot_spot", "hot");
}

static void expect_hot_with_lines(void) {
    expect_hot("hot_spot", "hot");
    cr_expect_eq(json_int(json_item(ROWS("top", "--run", "last", "--by", "line"), 0), "line"),
                 marked_line("hot.c", "hot"));
}

static void expect_debuglink(const char *flags, const char *folder) {
    compile(text_of("gcc -g %s", flags), "hot.c", "hot");
    shell(text_of(SPLIT_DEBUG "objcopy --add-gnu-debuglink=hot.debug hot; mv hot.debug kept; mkdir -p %s; "
                              "mv kept %s/hot.debug",
                  folder, folder));
    record_shell(NULL, "exec ./hot 0.15");
    shell(text_of("rm hot %s/hot.debug", folder));
    expect_hot_with_lines();
}

Test(binaries, debuglink) {
    expect_debuglink("-gz", ".");
}

Test(binaries, debuglink_compressed_with_zstd) {
    expect_debuglink("-Wl,--compress-debug-sections=zstd", ".");
}

Test(binaries, debuglink_by_checksum) {
    expect_debuglink("-Wl,--build-id=none", ".debug");
}

Test(binaries, debug_file_by_build_id) {
    need_namespaces("-m");
    if (!g_file_test("/usr/lib/debug", G_FILE_TEST_IS_DIR))
        cr_skip_test("needs /usr/lib/debug to mount over");
    compile("gcc -g -Wl,--build-id=0xab0123456789abcd", "hot.c", "hot");
    shell(SPLIT_DEBUG "mkdir -p debug/.build-id/ab; mv hot.debug debug/.build-id/ab/0123456789abcd.debug");
    /* A container that outlives the program, and so keeps its mounts for as long as the daemon may take. */
    const char *script = "mount --bind \"$0/debug\" /usr/lib/debug; echo ready >&2; exec sleep 1000";
    struct child *container = own(child_start(ARGS("unshare", "-m", "sh", "-ec", script, scratch), NULL));
    cr_assert(child_await_message(container, "ready"));
    record_shell(NULL, text_of("nsenter -m -t %d \"$PWD/hot\" 0.15", container->pid));
    shell("rm -r hot debug");
    expect_hot_with_lines();
}

Test(binaries, embedded_debugdata) {
    need_program("xz");
    compile("gcc", "hot.c", "hot");
    shell(SPLIT_DEBUG "xz hot.debug; objcopy --add-section .gnu_debugdata=hot.debug.xz hot");
    record_shell(NULL, "exec ./hot 0.15");
    expect_hot("hot_spot", "hot");
}

static void expect_offsets(json_object *result) {
    json_object *rows = json_member(result, "rows");
    cr_expect(g_str_has_prefix(json_text(json_item(rows, 0), "function"), "hot+0x"), "%s", shown(rows));
    FOR_EACH_ROW(row, rows) {
        const char *function = json_text(row, "function");
        if (g_str_equal(json_text(row, "module"), "hot") && !g_str_has_prefix(function, "hot+0x"))
            cr_expect(g_strv_contains(ARGS("main", "_start"), function) || strstr(function, "@plt"), "%s", function);
    }
    cr_expect(has_note(result, "--debug-dir"), "%s", shown(json_member(result, "quality")));
    cr_expect_gt(json_int(json_member(result, "quality"), "unresolved_frames"), 50);
}

Test(binaries, stripped_code_never_takes_a_neighbours_name) {
    compile("gcc -s -rdynamic -fno-toplevel-reorder", "hot.c", "hot");
    record_shell(NULL, "exec ./hot 0.15");
    expect_offsets(QUERY("top", "--run", "last"));
    expect_stacks(samples_of_run(), ";main;", ";main;", 50);
}

static void expect_only_its_own_debug_file(const char *flags) {
    compile(text_of("gcc -g -DHOT=impostor %s", flags), "hot.c", "other");
    compile(text_of("gcc -g %s", flags), "hot.c", "hot");
    shell(SPLIT_DEBUG "objcopy --add-gnu-debuglink=hot.debug hot; mkdir -p right/deep wrong; mv hot.debug right/deep; "
                      "objcopy --only-keep-debug other hot.debug; cp hot.debug other wrong");
    record_shell(NULL, "exec ./hot 0.15");
    shell("rm hot");
    const char *wrong = path_join(scratch, "wrong"), *right = path_join(scratch, "right");
    expect_offsets(QUERY("top", "--run", "last"));
    expect_offsets(QUERY("top", "--run", "last", "--debug-dir", wrong));
    json_object *row =
        json_item(ROWS("top", "--run", "last", "--by", "line", "--debug-dir", wrong, "--debug-dir", right), 0);
    cr_expect_str_eq(json_text(row, "function"), "hot_spot");
    cr_expect_eq(json_int(row, "line"), marked_line("hot.c", "hot"));
}

Test(binaries, debug_dir_supplies_only_the_file_with_the_build_id) {
    expect_only_its_own_debug_file("-Wl,--build-id");
    expect_refusal(RINGSIDE("top", "--debug-dir", path_join(scratch, "absent")), 1, "--debug-dir");
}

Test(binaries, debug_dir_supplies_only_the_file_with_the_checksum) {
    expect_only_its_own_debug_file("-Wl,--build-id=none");
}

Test(binaries, container_has_its_own_file_at_a_path_of_the_host) {
    need_namespaces("-m");
    shell("mkdir bin");
    compile("gcc -DHOT=on_the_host", "hot.c", "bin/hot");
    compile("gcc -DHOT=in_container", "hot.c", "image");
    record_shell(NULL, "unshare -m --propagation private sh -ec 'mount -t tmpfs none bin; cp image bin/hot; "
                       "exec bin/hot 0.15'");
    expect_hot("in_container", "hot");
    cr_expect_eq(count_where(ROWS("top", "--run", "last"), "function", "on_the_host"), 0);
    record_shell(NULL, "exec bin/hot 0.15");
    expect_hot("on_the_host", "hot");
}
