/* What "meson install" installs: the programs away from the checkout, the manual pages, and completion in real shells.
 */
#include "common/simulated.h"

SUITE(packaging);

/* Stages this build in the scratch folder, where "prefix" then leads to it. */
static void install(void) {
    need_program("meson");
    shell(text_of("meson install -C '%s' --no-rebuild --quiet --destdir \"$PWD/stage\"; "
                  "ln -s \"$(dirname \"$(find stage -path '*/bin/ringside')\")/..\" prefix",
                  path_built(".")));
}

Test(packaging, an_installed_run_starts_the_installed_daemon) {
    need_recording();
    install();
    const char *daemon = shell("env -i PATH=/usr/bin:/bin prefix/bin/ringside run --store store --name installed -- "
                               "sh -c 'for child in $(cat /proc/$PPID/task/*/children); do readlink /proc/$child/exe; "
                               "done | grep ringsided'")
                             ->out;
    cr_expect_str_eq(daemon, shell("realpath prefix/bin/ringsided")->out);
    cr_expect_str_eq(json_text(row_where(ROWS("runs"), "name", "installed"), "state"), "finished");
}

Test(packaging, every_command_has_a_clean_manual_page_with_all_its_flags) {
    need_program("lowdown");
    need_program("man");
    install();
    const char *check = "\"$SOURCES/../../packaging/debian/check-install\" prefix";
    shell(check);
    const char *page = shell("LC_ALL=C.UTF-8 MANWIDTH=200 man -M prefix/share/man ringside top")->out;
    cr_expect(strstr(page, "--own-code") && strstr(page, "recursion counts once"), "%s", page);
    cr_expect(!strstr(page, "](") && !strstr(page, "|--") && !strchr(page, '`'), "Markdown is left: %s", page);

    const char *faults = shell(text_of("rm prefix/share/man/man1/ringside-stat.1; "
                                       "sed -i /callees/d prefix/share/man/man1/ringside-top.1; ! %s",
                                       check))
                             ->err;
    cr_expect(strstr(faults, "ringside-stat.1 is missing") && strstr(faults, "lacks --callees"), "%s", faults);
}

/* What is typed, with a tab where that key is pressed, and the last word that the shell then has. */
struct typing {
    const char *keys, *word;
};

/* Types each line at a terminal, and has the shell write down its last word instead of running it. */
static void expect_completions(const char *command, const struct typing *typings) {
    g_autoptr(GString) keys = g_string_new(NULL);
    for (const struct typing *typing = typings; typing->keys; typing++)
        g_string_append_printf(keys, "%s\001note \n", typing->keys);
    write_file("keys", text_of("%sexit\n", keys->str));
    const char *screen = shell(text_of(": >words; env -i HOME=\"$PWD\" TERM=vt100 LC_ALL=C.UTF-8 RINGSIDE_STORE=store "
                                       "PATH=\"$PWD/prefix/bin:/usr/bin:/bin\" script -qec '%s' /dev/null <keys",
                                       command))
                             ->out;
    g_auto(GStrv) words = g_strsplit(read_file(path_join(scratch, "words")), "\n", 0);
    char **word = words;
    for (const struct typing *typing = typings; typing->keys; typing++, word++) {
        cr_assert(*word && word[1], "%s did not get to '%s': %s", command, typing->keys, screen);
        cr_expect_str_eq(*word, typing->word, "%s: '%s' gave '%s'", command, typing->keys, *word);
    }
    cr_expect(!g_file_test(path_join(scratch, "ran"), G_FILE_TEST_EXISTS), "%s ran a name as code", command);
}

#define NOTE "note() { printf '%s\\n' \"${@: -1}\" >>words; }\n"

static const char *prepare_bash(void) {
    need_program("script");
    const char *script = path_of_tool_file("/usr/share/bash-completion/bash_completion");
    if (!g_file_test(script, G_FILE_TEST_EXISTS))
        cr_skip_test("needs bash-completion");
    install();
    write_file("bashrc",
               text_of("%sXDG_DATA_DIRS=$PWD/prefix/share:/usr/share\nBASH_COMPLETION_COMPAT_DIR='%s'\n. '%s'\n", NOTE,
                       text_of("%.*s/etc/bash_completion.d", (int)(g_strrstr(script, "/usr/share") - script), script),
                       script));
    return "bash --rcfile bashrc -i";
}

static const char *prepare_zsh(void) {
    need_program("script");
    need_program("zsh");
    install();
    write_file(".zshrc", NOTE "fpath=($PWD/prefix/share/zsh/site-functions $fpath)\n"
                              "bindkey -e; autoload compinit; compinit -u -D\n");
    write_file(".zshenv", text_of("root='%s'; [[ ! -d $root/usr/share/zsh ]] ||\n"
                                  "{ module_path=($root$^module_path); fpath=($root$^fpath); }\n",
                                  path_built("tools/root")));
    g_autofree char *zsh = g_find_program_in_path("zsh");
    return text_of("\"%s\" --no-globalrcs -i", zsh);
}

static void expect_commands_flags_and_values(const char *command) {
    shell("mkdir .ssh debug-files; echo 'Host bench-one' >.ssh/config; touch 'my hosts.txt' debug-file.txt perf.data");
    expect_completions(command, (const struct typing[]){
                                    {"ringside conte\t", "contention"},
                                    {"ringside help anno\t", "annotate"},
                                    {"ringside top --own\t", "--own-code"},
                                    {"ringside sched --own\t", "--own"},
                                    {"ringside top --by fu\t", "function"},
                                    {"ringside sched --by fu\t", "fu"},
                                    {"ringside top --by=thread,li\t", "--by=thread,line"},
                                    {"ringside events --type switch,lo\t", "switch,lost"},
                                    {"ringside top --hosts my\t", "my hosts.txt"},
                                    {"ringside top --hosts=my\t", "--hosts=my hosts.txt"},
                                    {"ringside top --debug-dir debug\tx", "debug-files/x"},
                                    {"ringside top --limit my\t", "my"},
                                    {"ringside save -o per\t", "perf.data"},
                                    {"ringside import per\t", "perf.data"},
                                    {"ringside top --host bench-o\t", "bench-one"},
                                    {"ringside top --host server=me@bench-o\t", "server=me@bench-one"},
                                    {"ringside run --tag a=b -- ringside-coll\t", "ringside-collect"},
                                    {"ringside run --name x ringside conte\t", "contention"},
                                    {"ringside compare -- true ::: ringside-coll\t", "ringside-collect"},
                                    {"nice ringside top --by mod\t", "module"},
                                    {"ringsided --mode al\t", "always"},
                                    {"ringsided --max-si\t", "--max-size"},
                                    {0},
                                });
}

static void expect_run_names(const char *command) {
    for (const char *const *name = ARGS("night ly", "a$(touch ran)`touch ran`", "it's \"so\"!", "k=v:w\\*"); *name;
         name++)
        simulate_split(*name, 1);
    store = path_join(scratch, "other store");
    simulate_split("elsewhere", 1);
    expect_completions(command, (const struct typing[]){
                                    {"ringside top --run ni\t", "night ly"},
                                    {"ringside top --run=night\\ \t", "--run=night ly"},
                                    {"ringside top --run 'night \t", "night ly"},
                                    {"ringside top --run a\t", "a$(touch ran)`touch ran`"},
                                    {"ringside top --run \"a\t", "a$(touch ran)`touch ran`"},
                                    {"ringside top --run it\t", "it's \"so\"!"},
                                    {"ringside top --run 'it\t", "it's \"so\"!"},
                                    {"ringside top --run \"it\t", "it's \"so\"!"},
                                    {"ringside top --run k=v:\t", "k=v:w\\*"},
                                    {"ringside top --run la\t", "last"},
                                    {"ringside stop ni\t", "night ly"},
                                    {"ringside compare last ni\t", "night ly"},
                                    {"ringside top --run el\t", "el"},
                                    {"ringside top --store other\\ store --run el\t", "elsewhere"},
                                    {"ringside top --store '$(touch ran)' --run ni\t", "ni"},
                                    {0},
                                });
}

Test(packaging, bash_completes_commands_flags_and_values) {
    expect_commands_flags_and_values(prepare_bash());
}

Test(packaging, zsh_completes_commands_flags_and_values) {
    expect_commands_flags_and_values(prepare_zsh());
}

Test(packaging, bash_completes_run_names_as_text) {
    expect_run_names(prepare_bash());
}

Test(packaging, zsh_completes_run_names_as_text) {
    expect_run_names(prepare_zsh());
}

/* The values are read from the flags' help, so rewording that must not lose them, or turn its other words into some. */
Test(packaging, the_values_offered_for_a_flag_are_ones_that_it_takes) {
    install();
    const char *checked =
        shell("offered() { prefix/share/ringside/complete prefix/bin/ringside \"$@\" | sed -n 's/^word\\t//p' | cut "
              "-f1; }\n"
              "for command in $(offered ''); do\n"
              "  for flag in $(offered $command - | grep -xE -- '--(by|type|format)'); do\n"
              "    values=$(offered $command $flag '')\n"
              "    [ -n \"$values\" ] || { echo \"nothing for $command $flag\" >&2; exit 1; }\n"
              "    for value in $values; do\n"
              "      prefix/bin/ringside $command --store absent $flag $value >/dev/null || [ $? != 2 ] ||\n"
              "        case $value in host | role) ;; *) exit 1 ;; esac\n"
              "      echo $command $flag $value\n"
              "    done\n"
              "  done\n"
              "done")
            ->out;
    cr_expect(strstr(checked, "top --by function\n") && strstr(checked, "events --type lost\n"), "%s", checked);
}

Test(packaging, units_are_valid) {
    need_program("systemd-analyze");
    g_setenv(
        "UNITS",
        text_of("%s:%s", path_built("tools/root/lib/systemd/system"), path_built("tools/root/usr/lib/systemd/system")),
        TRUE);
    struct child *check =
        shell("packaging=$SOURCES/../../packaging; cp \"$packaging\"/systemd/*.timer .\n"
              "sed \"s|@bindir@|$packaging|\" \"$packaging/systemd/ringside-collect@.service.in\" "
              ">ringside-collect@.service\n"
              "sed \"s|@bindir@|$packaging|\" \"$packaging/systemd/ringside-push.service.in\" >ringside-push.service\n"
              "SYSTEMD_UNIT_PATH=$PWD:$UNITS: systemd-analyze verify --man=no ringside-collect@nightly.timer "
              "ringside-collect@nightly.service ringside-push.timer ringside-push.service");
    cr_expect_null(strstr(check->err, "ringside"), "%s", check->err);
}
