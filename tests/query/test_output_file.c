/* A file named with -o is whole or absent, and nothing else is left, however ringside ends. */
#include "common/simulated.h"

SUITE(output_file);

/* Sets $EXPORT to a command that lacks only its file, and makes out/old. A report takes several writes. */
static void prepare(void) {
    simulate_split("split", 2);
    g_setenv("EXPORT", text_of("%s export --store %s --format html -o", path_ringside(), store), TRUE);
    shell("mkdir out; echo old > out/old");
}

static void expect_untouched(const char *what) {
    cr_expect_str_eq(shell("ls -A out; cat out/old")->out, "old\nold\n", "after %s", what);
}

static void expect_whole(const char *name) {
    cr_expect(g_str_has_suffix(g_strchomp((char *)read_file(path_join(scratch, name))), "</html>"), "%s", name);
}

Test(output_file, a_signal_leaves_nothing) {
    need_program("strace");
    prepare();
    shell("ln -s out/old link; ln -s out/new dangling");
    static const int signals[] = {SIGINT, SIGTERM, SIGKILL};
    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++)
        for (const char *const *path = ARGS("out/old", "out/new", "link", "dangling"); *path; path++) {
            struct child *ended = shell(
                text_of("env --default-signal strace -o trace -e inject=fdatasync:signal=%d $EXPORT %s || echo $?",
                        signals[i], *path));
            cr_expect_str_eq(ended->out, text_of("%d\n", 128 + signals[i]));
            expect_untouched(*path);
        }
}

Test(output_file, death_in_the_middle_leaves_nothing) {
    prepare();
    cr_expect_str_eq(shell("ulimit -c 0; ulimit -f 8; $EXPORT out/old || echo $?")->out,
                     text_of("%d\n", 128 + SIGXFSZ));
    expect_untouched("the limit on file size");
}

Test(output_file, links_and_permissions_stay) {
    prepare();
    shell("chmod 600 out/old; ln -s out/old link; ln -s out/new dangling; $EXPORT link; $EXPORT dangling");
    cr_expect_str_eq(shell("test -L link; test -L dangling; ls -A out; stat -c %a out/old")->out, "new\nold\n600\n");
    expect_whole("out/old");
    expect_whole("out/new");
    shell("exec 3<> held; $EXPORT /dev/fd/3; cat <&3 > seen");
    expect_whole("seen");
}

Test(output_file, a_file_system_without_nameless_files_or_links_will_do) {
    need_program("strace");
    prepare();
    shell(
        "strace -o trace -P out -e inject=openat:error=EOPNOTSUPP $EXPORT out/new; grep -q 'O_TMPFILE.*INJECTED' trace;"
        "strace -o trace -e inject=linkat:error=EPERM $EXPORT out/old; grep -q INJECTED trace");
    cr_expect_str_eq(shell("ls -A out")->out, "new\nold\n");
    expect_whole("out/old");
    expect_whole("out/new");
}

Test(output_file, a_failure_says_that_the_older_file_is_still_there) {
    prepare();
    const char *old = path_join(scratch, "out/old"), *words = text_of("the older file %s is still there", old);
    expect_refusal(RINGSIDE("export", "--run", "absent", "--format", "html", "-o", old), 1, words);
    expect_refusal(RINGSIDE("export", "--since", "never", "--format", "html", "-o", old), 2, words);
    expect_refusal(RINGSIDE("save", "--run", "absent", "-o", old), 1, words);
    expect_refusal(RINGSIDE("compare", "split", "absent", "--html", old), 1, words);
    expect_refusal(RINGSIDE("trend", "absent", "--html", old), 1, words);
    expect_untouched("the failures");
    cr_expect_not(strstr(RINGSIDE("save", "--run", "absent", "-o", path_join(scratch, "out/new"))->err, "older"));
    cr_expect_not(strstr(succeed(RINGSIDE("save", "--run", "split", "-o", old))->err, "older"));
}
