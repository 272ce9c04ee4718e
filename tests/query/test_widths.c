/* Text stays readable on a large C++ program: it fits the width, its names differ, and its notes are few. */
#include "base/text_width.h"
#include "common/simulated.h"

SUITE(widths);

enum {
    METHODS = 400,
    DEPTH = 30
};

#define FOLDER "a_folder_with_a_long_name/and_another_one_inside_of_it/and_a_third_one"

/* Each method is instantiated for two sides, which only a nested template argument tells apart. */
static void build_program(void) {
    g_autoptr(GString) source =
        g_string_new("#include <map>\n#include <string>\n#include <vector>\nvolatile long sink;\n"
                     "namespace acme::trading_platform::matching {\nstruct Bid; struct Ask;\n"
                     "template <class Levels> struct OrderBook {\n");
    for (int i = 0; i < METHODS / 2; i++)
        g_string_append_printf(source, "void match_orders_%d(const Levels &) { sink = %d; }\n", i, i);
    g_string_append(source, "};\ntemplate <class Side> using Levels = std::map<std::string, std::vector<Side *>>;\n"
                            "template struct OrderBook<Levels<Bid>>;\ntemplate struct OrderBook<Levels<Ask>>;\n}\n"
                            "int main() {}\n");
    shell("mkdir -p " FOLDER);
    write_file(FOLDER "/order_book.cc", source->str);
    need_program("g++");
    shell("g++ -std=c++17 -g $PWD/" FOLDER "/order_book.cc -o book");
}

/* The last of five iterations spends much longer in one method. */
static void record_book(struct script *script, const char *name, char **methods, int extra_ms) {
    struct script_run *run = script_begin_run(script, name);
    for (int iteration = 0; iteration < 5; iteration++) {
        script_begin_iteration(run);
        struct script_thread *thread = script_spawn(script, path_join(scratch, "book"), 0);
        for (int i = 0; i < METHODS; i++) {
            const char *stack[DEPTH + 2] = {"main"};
            for (int depth = 1; depth <= DEPTH; depth++)
                stack[depth] = methods[(i + DEPTH - depth) % METHODS];
            script_compute(thread, MS(i ? 1 : 10 + extra_ms + (iteration == 4 ? 300 : 0)), stack);
        }
        script_exit(thread);
        script_end_iteration(run);
    }
    script_end_run(run);
}

static struct child *simulate_books(void) {
    build_program();
    struct child *symbols = shell("nm book | awk '/match_orders/ { print \"+0x\" $1 }'");
    g_auto(GStrv) methods = g_strsplit(symbols->out, "\n", -1);
    cr_assert_eq(g_strv_length(methods), METHODS + 1);
    struct script *script = begin_script();
    record_book(script, "base", methods, 0);
    record_book(script, "book", methods, 200);
    end_script(script);
    return symbols;
}

static const char *text_at(int width, const char *const *arguments) {
    g_setenv("COLUMNS", text_of("%d", width), TRUE);
    return succeed(own(ringside_run(store, arguments)))->out;
}

static void expect_to_fit(int width, const char *const *arguments) {
    g_auto(GStrv) lines = g_strsplit(text_at(width, arguments), "\n", -1);
    cr_expect_gt(g_strv_length(lines), 2, "%s", *arguments);
    for (char **line = lines; *line; line++)
        cr_expect(text_width(*line) <= width || g_str_has_prefix(*line + strspn(*line, " "), "ringside "),
                  "%s in %d columns: %s", *arguments, width, *line);
}

static const char *hottest_function(void) {
    return json_text(json_item(ROWS("top", "--run", "book"), 0), "function");
}

/* The last column of the table's rows. */
static GStrv functions_in(const char *text) {
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    g_autoptr(GStrvBuilder) functions = g_strv_builder_new();
    for (char **line = lines; *line; line++)
        if (strchr(*line, '%') && strstr(*line, "  "))
            g_strv_builder_add(functions, g_strrstr(*line, "  ") + 2);
    return g_strv_builder_end(functions);
}

Test(widths, every_query_fits) {
    record_once("books", simulate_books);
    const char *hottest = hottest_function();
    cr_assert_gt(strlen(hottest), 300);
    for (int width = 80; width <= 120; width += 20) {
        expect_to_fit(width, ARGS("top", "--run", "book"));
        expect_to_fit(width, ARGS("top", "--run", "book", "--by", "thread,line"));
        expect_to_fit(width, ARGS("top", "--run", "book", "--callers", hottest));
        expect_to_fit(width, ARGS("annotate", "--run", "book", hottest));
        expect_to_fit(width, ARGS("explain", "--run", "book"));
        expect_to_fit(width, ARGS("sched", "--run", "book", "--histogram"));
        expect_to_fit(width, ARGS("sched", "--run", "book", "--by", "cpu", "--timeline"));
        expect_to_fit(width, ARGS("events", "--run", "book", "--limit", "20"));
        expect_to_fit(width, ARGS("compare", "base", "book"));
        expect_to_fit(width, ARGS("trend", "book"));
        expect_to_fit(width, ARGS("runs"));
    }
}

Test(widths, waits_and_contention_fit) {
    simulate_locks("locks", 20);
    simulate_false_sharing("sharing", 300);
    for (int width = 60; width <= 120; width += 20) {
        expect_to_fit(width, ARGS("waits", "--run", "locks"));
        expect_to_fit(width, ARGS("contention", "--run", "sharing"));
    }
}

Test(widths, the_name_of_a_lock_is_shortened_too) {
    const char *lock = text_of("acme::Book<%0900d>::mutex", 0);
    shell(text_of("objcopy --redefine-sym 'ledger_lock=%s' '%s' locks", lock, path_workload("locks")));
    struct one_run recording = begin_one_run("locks");
    struct script_thread *holder = script_spawn(recording.script, path_join(scratch, "locks"), 0);
    struct script_thread *wanter = script_clone(holder, "wanter", 1);
    script_compute(holder, MS(300), STACK("work"));
    script_compute(wanter, MS(1), STACK("work"));
    script_wait(wanter, STACK("work", "take", "[kernel]__x64_sys_futex", "[kernel]futex_wait"), lock, holder);
    script_compute(holder, MS(1), STACK("work"));
    script_compute(wanter, MS(1), STACK("work"));
    script_exit(wanter);
    script_exit(holder);
    end_one_run(recording);
    cr_expect_str_eq(json_text(json_item(ROWS("waits", "--run", "locks"), 0), "object"), lock);
    for (const char *const *command = ARGS("waits", "explain"); *command; command++) {
        const char *piped = RINGSIDE(*command, "--run", "locks", "--tid", "1001")->out;
        cr_expect(strstr(piped, "acme::Book<…>::mutex"), "%s", piped);
    }
}

Test(widths, a_name_differs_from_those_of_rows_that_are_left_out) {
    record_once("books", simulate_books);
    g_auto(GStrv) shown = functions_in(text_at(80, ARGS("top", "--run", "book", "--limit", "1")));
    cr_expect_str_eq(json_text(QUERY("annotate", "--run", "book", shown[0]), "function"), hottest_function());
}

Test(widths, a_line_of_several_functions_says_so) {
    record_once("books", simulate_books);
    json_object *rows = ROWS("top", "--run", "book", "--by", "line");
    cr_expect_not(json_int(json_item(rows, 0), "in_other_functions"));
    cr_expect(json_int(json_item(rows, 1), "in_other_functions"));
    cr_expect(strstr(text_at(80, ARGS("top", "--run", "book", "--by", "line", "--limit", "2")), " and more\n"));
}

Test(widths, names_differ_and_lead_to_their_functions) {
    record_once("books", simulate_books);
    json_object *rows = ROWS("top", "--run", "book");
    g_auto(GStrv) shown = functions_in(text_at(80, ARGS("top", "--run", "book", "--limit", "0")));
    cr_assert_eq(g_strv_length(shown), json_length(rows));
    for (size_t i = 0; shown[i]; i++)
        cr_assert_not(g_strv_contains((const char *const *)shown + i + 1, shown[i]), "%s", shown[i]);
    cr_expect(strstr(shown[0], "match_orders_") && (strstr(shown[0], "Bid") || strstr(shown[0], "Ask")), "%s", *shown);
    cr_expect_str_eq(json_text(QUERY("annotate", "--run", "book", shown[0]), "function"), hottest_function());

    struct child *refused = RINGSIDE("top", "--run", "book", "--callers", "…::match_orders_7");
    expect_refusal(refused, 1, "could be any of: ");
    cr_expect_lt(strlen(refused->err), 300);
    const char *last = g_strchomp(g_strrstr(refused->err, ", ") + 2);
    json_object *focus = json_member(QUERY("top", "--run", "book", "--callers", last), "callers_of");
    cr_expect(g_str_has_suffix(json_text(focus, "function"), "::match_orders_7"));
}

Test(widths, a_flag_and_other_formats_keep_whole_names) {
    record_once("books", simulate_books);
    const char *hottest = hottest_function();
    cr_expect_not(strstr(text_at(80, ARGS("top", "--run", "book")), hottest));
    for (const char *const *flag = ARGS("--full-names", "--csv", "--quickfix"); *flag; flag++)
        cr_expect(strstr(text_at(80, ARGS("top", "--run", "book", *flag)), hottest), "%s", *flag);
}

Test(widths, columns_are_left_out_only_for_a_known_width_and_then_named) {
    record_once("books", simulate_books);
    cr_expect(strstr(RINGSIDE("sched", "--run", "book")->out, "SLICE P50\n"));
    cr_expect_not(strstr(RINGSIDE("top", "--run", "book")->out, hottest_function()));
    cr_expect(g_regex_match_simple("^No room for .*SLICE P50", text_at(80, ARGS("sched", "--run", "book")),
                                   G_REGEX_MULTILINE, 0));
    cr_expect(strstr(text_at(80, ARGS("sched", "--run", "book", "--full-names")), "SLICE P50\n"));
}

Test(widths, lines_and_commands_are_never_cut) {
    record_once("books", simulate_books);
    json_object *row = json_item(ROWS("top", "--run", "book", "--by", "line"), 0);
    cr_expect(strstr(text_at(60, ARGS("top", "--run", "book", "--by", "line", "--limit", "1")),
                     text_of(".cc:%d  ", (int)json_int(row, "line"))));
    json_object *finding = json_item(json_member(QUERY("explain", "--run", "book"), "findings"), 0);
    cr_assert(finding);
    cr_expect(strstr(text_at(40, ARGS("explain", "--run", "book")), json_text(finding, "command")));
}

Test(widths, notes_of_a_kind_are_one_line_about_the_rows_shown) {
    compile("gcc -g -DHOT=hot", "hot.c", "hot");
    struct one_run recording = begin_one_run("bare");
    for (int i = 0; i < 6; i++) {
        shell(text_of("gcc -O2 -DHOT=hot -Wl,--build-id=0x0123456789abcde%d $SOURCES/hot.c -s -o bare%d", i, i));
        struct script_thread *thread = script_spawn(recording.script, path_join(scratch, text_of("bare%d", i)), 0);
        script_compute(thread, MS(60 - 10 * i), STACK(offset_in(path_join(scratch, "hot"), "hot")));
        script_exit(thread);
    }
    end_one_run(recording);
    const char *all = RINGSIDE("top", "--run", "bare")->out;
    cr_expect(strstr(all, "note: 6 modules (bare") && !strstr(all, "is stripped"), "%s", all);
    const char *first = RINGSIDE("top", "--run", "bare", "--limit", "1")->out;
    cr_expect(strstr(first, "note: bare0 is stripped") && !strstr(first, "bare1"), "%s", first);
    cr_expect(strstr(all, "frames without a name"), "%s", all);
    const char *modules = RINGSIDE("top", "--run", "bare", "--by", "module")->out;
    cr_expect_not(strstr(modules, "note:"), "%s", modules);
    cr_expect(has_note(QUERY("top", "--run", "bare", "--limit", "1"), "bare5 is stripped"));
}

Test(widths, status_says_ok_or_warning) {
    const char *text = text_at(80, ARGS("status"));
    cr_expect(g_regex_match_simple("^warning +daemon ", text, G_REGEX_MULTILINE, 0), "%s", text);
    cr_expect_not(g_regex_match_simple("  (yes|no)  ", text, 0, 0), "%s", text);
}
