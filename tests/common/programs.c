#include "programs.h"

#include <sys/utsname.h>
#include <unistd.h>

#include "base/fd.h"

static const char *in_scratch(const char *script) {
    g_setenv("SOURCES", PROGRAM_SOURCES, TRUE);
    g_setenv("SCRATCH", scratch, TRUE);
    return text_of("cd \"$SCRATCH\"; %s", script);
}

struct child *shell(const char *script) {
    return succeed(own(child_run(ARGS("sh", "-ec", in_scratch(script)))));
}

static struct child *try_recording(const char *const *flags, const char *script) {
    need_recording();
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, "run");
    if (flags)
        g_strv_builder_addv(builder, (const char **)flags);
    g_strv_builder_add_many(builder, "--", "sh", "-ec", in_scratch(script), NULL);
    g_auto(GStrv) arguments = g_strv_builder_end(builder);
    return own(ringside_run(store, (const char *const *)arguments));
}

struct child *record_shell(const char *const *flags, const char *script) {
    return succeed(try_recording(flags, script));
}

struct child *record_jit(const char *const *flags, const char *command) {
    struct child *run = try_recording(flags, text_of("echo pid $$; exec %s", command));
    unlink(text_of("/tmp/perf-%d.map", (int)printed_number(run, "pid ")));
    return succeed(run);
}

void compile(const char *compiler, const char *source, const char *output) {
    int length = (int)strcspn(compiler, " ");
    const char *program = text_of("%.*s", length, compiler);
    need_program(program);
    const char *defaults = g_str_has_suffix(source, ".rs")  ? "-C opt-level=2"
                           : g_str_has_suffix(source, ".c") ? "-O2 -fomit-frame-pointer -pthread -D_GNU_SOURCE"
                                                            : "-O2 -fomit-frame-pointer -pthread";
    shell(text_of("%s %s %s \"$SOURCES/%s\" -o %s", program, defaults, compiler + length, source, output));
}

void need_x86_64(void) {
    struct utsname host;
    if (uname(&host) < 0 || !g_str_equal(host.machine, "x86_64"))
        cr_skip_test("needs x86-64");
}

void need_namespaces(const char *flags) {
    if (geteuid() != 0)
        cr_skip_test("needs root");
    need_program("unshare");
    if (own(child_run(ARGS("unshare", flags, "true")))->status != 0)
        cr_skip_test("needs 'unshare %s'", flags);
}

int64_t marked_line(const char *source, const char *label) {
    const char *text = read_file(path_join(PROGRAM_SOURCES, source)), *mark = strstr(text, text_of("line: %s", label));
    cr_assert_not_null(mark, "%s has no line '%s'", source, label);
    int64_t line = 1;
    for (; text < mark; text++)
        line += *text == '\n';
    return line;
}

json_object *samples_of_run(void) {
    return ROWS("events", "--run", "last", "--type", "sample");
}

const char *stack_of(json_object *sample) {
    g_autoptr(GString) text = g_string_new(";");
    json_object *stack = json_member(sample, "stack");
    for (size_t i = 0; i < json_length(stack); i++)
        g_string_append_printf(text, "%s;", json_object_get_string(json_item(stack, i)));
    return g_intern_string(text->str);
}

void expect_stacks(json_object *samples, const char *part, const char *whole, size_t least) {
    size_t count = 0;
    FOR_EACH_ROW(sample, samples) {
        const char *stack = stack_of(sample);
        if (!strstr(stack, part))
            continue;
        cr_assert(strstr(stack, whole), "no '%s' in %s", whole, stack);
        cr_assert_not(json_int(sample, "truncated"), "marked as cut short: %s", stack);
        count++;
    }
    cr_expect_geq(count, least, "%zu stacks hold '%s': %s", count, part, shown(ROWS("top", "--run", "last")));
}

void expect_hot(const char *name, const char *module) {
    expect_stacks(samples_of_run(), text_of(";%s;", name), text_of(";%s;outer;main;", name), 50);
    cr_expect_str_eq(json_text(row_where(ROWS("top", "--run", "last"), "function", name), "module"), module);
}

bool has_note(json_object *result, const char *words) {
    json_object *notes = json_member(json_member(result, "quality"), "notes");
    for (size_t i = 0; i < json_length(notes); i++)
        if (strstr(json_object_get_string(json_item(notes, i)), words))
            return true;
    return false;
}

const char *shown(json_object *value) {
    return text_of("%.1500s", json_object_to_json_string(value));
}

unsigned files_of_runs(void) {
    g_autoptr(GPtrArray) names = fd_list_folder(-1, path_join(store, "runs"));
    return names ? names->len : 0;
}

bool lists_instruction(const char *function, const char *instruction) {
    FOR_EACH_ROW(row, ROWS("annotate", "--run", "last", function)) {
        if (g_str_has_prefix(json_text(row, "instruction"), instruction))
            return true;
    }
    return false;
}

void use_fake_pmu(const char *flaw) {
    g_setenv("LD_PRELOAD", path_workload("fake_pmu.so"), TRUE);
    g_setenv("FAKE_PMU", flaw, TRUE);
}

/* Without the C library's debug file, a thread's first functions have no names, but its stack has no mark either. */
void expect_99_percent_whole(json_object *samples, const char *thread_start) {
    size_t count = 0, whole = 0;
    const char *example = "";
    FOR_EACH_ROW(sample, samples) {
        const char *stack = stack_of(sample);
        /* The loader runs before main, and the kernel alone during exec and exit. */
        if (strstr(stack, ";_dl_start;") || strstr(stack, "execve;") || strstr(stack, ";do_exit;"))
            continue;
        bool reaches = !json_int(sample, "truncated") &&
                       (strstr(stack, ";main;") || strstr(stack, thread_start) || strstr(stack, ";start_thread;"));
        count++;
        whole += reaches;
        example = reaches ? example : stack;
    }
    cr_assert_gt(count, 300);
    cr_expect_geq(whole * 100, count * 99, "%zu of %zu are whole; not %s", whole, count, example);
}

json_object *row_of_line(json_object *rows, const char *source, const char *label) {
    int64_t line = marked_line(source, label);
    FOR_EACH_ROW(row, rows) {
        if (json_int(row, "line") == line && g_str_equal(json_text(row, "file"), path_join(PROGRAM_SOURCES, source)))
            return row;
    }
    cr_assert_fail("no row for the line '%s' in %s", label, shown(rows));
    return NULL;
}

void expect_lines_of_addr2line(json_object *rows) {
    g_autoptr(GString) command = g_string_new("addr2line -e kept");
    FOR_EACH_ROW(row, rows) {
        g_string_append_printf(command, " %s", json_text(row, "address"));
    }
    g_auto(GStrv) places = g_strsplit(shell(command->str)->out, "\n", -1);
    cr_assert_eq(g_strv_length(places), json_length(rows) + 1);
    for (size_t i = 0; i < json_length(rows); i++)
        cr_expect_eq(json_int(json_item(rows, i), "line"), g_ascii_strtoll(strrchr(places[i], ':') + 1, NULL, 10),
                     "%s, not %s", places[i], shown(json_item(rows, i)));
}

struct child *record_program(const char *compiler, const char *source) {
    compile(compiler, source, "program");
    record_shell(NULL, "exec ./program");
    return shell("mv program kept");
}
