/* export --format folded, svg and perfsuite: beside `top` and known workloads, and as their readers take them. */
#include <math.h>

#include "common/simulated.h"

SUITE(profile_formats);

#define FLAMEGRAPH_PL "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"

#define EXPORTED(format, ...) succeed(RINGSIDE("export", "--format", format, __VA_ARGS__))

/* The sum of the counts of the lines that hold `part`. Every line must be well formed. */
static int64_t folded_sum(const char *text, const char *part) {
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    int64_t sum = 0;
    for (char **line = lines; *line && line[1]; line++) {
        cr_assert(g_regex_match_simple("^[^;[:cntrl:]]+(;[^;[:cntrl:]]+)* [0-9]+$", *line, 0, 0), "%s", *line);
        sum += strstr(*line, part) ? g_ascii_strtoll(strrchr(*line, ' '), NULL, 10) : 0;
    }
    return sum;
}

/* Fails unless the document is well formed. */
static const char *xpath(const char *xml, const char *expression) {
    need_program("xmllint");
    return g_strchomp(succeed(own(child_start(ARGS("xmllint", "--nonet", "--xpath", expression, "-"), xml)))->out);
}

static int64_t xpath_number(const char *xml, const char *expression) {
    return llround(g_ascii_strtod(xpath(xml, text_of("string(%s)", expression)), NULL));
}

static const char *boxes_of(const char *name) {
    return text_of("//*[@data-ns][starts-with(*[1], '%s\n')]", name);
}

Test(profile_formats, totals_are_those_of_top_and_of_the_workload) {
    simulate_split("split", 10);
    json_object *rows = ROWS("top", "--run", "split");
    const char *times = EXPORTED("folded", "--run", "split")->out, *svg = EXPORTED("svg", "--run", "split")->out;
    struct child *counts = EXPORTED("folded", "--run", "split", "--weight", "samples", "--no-inline");
    expect_int(json_sum(rows, "self_ns"), MS(1000));
    cr_expect_eq(folded_sum(times, ""), json_sum(rows, "self_ns"));
    cr_expect_eq(folded_sum(counts->out, ""), json_sum(rows, "samples"));
    cr_expect_null(strstr(counts->err, "proportion"), "%s", counts->err);
    cr_expect_eq(xpath_number(svg, text_of("%s/@data-ns", boxes_of("all"))), json_sum(rows, "self_ns"));
    cr_expect_eq(xpath_number(svg, text_of("%s/@data-samples", boxes_of("all"))), json_sum(rows, "samples"));
    cr_expect_eq(xpath_number(EXPORTED("perfsuite", "--run", "split")->out, "sum(//line)"), json_sum(rows, "samples"));

    json_object *seventy = row_where(rows, "function", "burn_seventy");
    cr_expect_eq(folded_sum(times, ";main;work;burn_seventy"), json_int(seventy, "total_ns"));
    cr_expect_eq(folded_sum(counts->out, ";burn_seventy "), json_int(seventy, "samples"));
    cr_expect_eq(xpath_number(svg, text_of("%s/@data-ns", boxes_of("burn_seventy"))), json_int(seventy, "total_ns"));
    expect_int(folded_sum(times, ";burn_seventy;burn_until"), MS(700));
    const char *width = text_of("100 * %s/*[2]/@width div %s/*[2]/@width", boxes_of("burn_seventy"), boxes_of("work"));
    expect_int(xpath_number(svg, width), 70);
}

Test(profile_formats, mixed_rates_are_weighed_by_time_or_noted) {
    compile("gcc -DHOT=rarely", "hot.c", "rarely");
    compile("gcc -DHOT=often", "hot.c", "often");
    struct script *script = begin_script();
    script_set_period(script, MS(10));
    run_hot(script, "rarely", "rarely", 1000);
    script_set_period(script, MS(1));
    run_hot(script, "often", "often", 1000);
    end_script(script);
    const char *times = EXPORTED("folded", "--split", "process")->out;
    expect_int(folded_sum(times, ";outer;rarely"), MS(1000));
    expect_int(folded_sum(times, ";outer;often"), MS(1000));
    struct child *counts = EXPORTED("folded", "--weight", "samples");
    expect_int(folded_sum(counts->out, ";outer;rarely"), 100);
    expect_int(folded_sum(counts->out, ";outer;often"), 1000);
    cr_expect_not_null(strstr(counts->err, "not in proportion to time"), "%s", counts->err);
    cr_expect_not_null(strstr(EXPORTED("svg", "--weight", "samples")->out, "not in proportion to time"));
    cr_expect_not_null(strstr(EXPORTED("perfsuite", "--comm", "*")->err, "not in proportion to time"));
}

Test(profile_formats, stacks_split_by_task_and_core) {
    compile("gcc", "hot.c", "hot");
    struct one_run recording = begin_one_run("twice");
    run_hot(recording.script, "hot", "hot_spot", 200);
    run_hot(recording.script, "hot", "hot_spot", 100);
    end_one_run(recording);
    const char *merged = EXPORTED("folded", "--run", "last")->out, *hot = strstr(merged, ";outer;hot_spot ");
    cr_assert_not_null(hot);
    cr_expect_null(strstr(hot + 1, ";outer;hot_spot "), "two processes of one name have two lines");
    const char *split = EXPORTED("folded", "--run", "last", "--split", "thread,cpu,process")->out;
    const char *xml = EXPORTED("perfsuite", "--run", "last")->out;
    json_object *threads = ROWS("top", "--run", "last", "--by", "thread,cpu", "--cpu", "0", "--comm", "hot");
    cr_assert_eq(json_length(threads), 2);
    FOR_EACH_ROW(row, threads) {
        int tid = (int)json_int(row, "tid");
        cr_expect_eq(folded_sum(split, text_of("CPU-0;hot;hot-%d;", tid)), json_int(row, "self_ns"));
        const char *profile = text_of("//hwpcprofilereport[executioninfo/thread=%d]/hwpcprofile", tid);
        int64_t samples = json_sum(ROWS("top", "--run", "last", "--tid", text_of("%d", tid)), "samples");
        cr_expect_eq(xpath_number(xml, text_of("%s/totalsamples", profile)), samples);
        cr_expect_eq(xpath_number(xml, text_of("sum(%s//line)", profile)), samples);
    }
    cr_expect_eq(folded_sum(EXPORTED("folded", "--run", "last", "--split", "none")->out, "hot;"), 0);
}

#define HOSTILE "=</script>\"'&;\n\033[1m\xff]]> 7"
#define HOSTILE_SHOWN "=</script>\"'&;\\x0a\\x1b[1m\xef\xbf\xbd]]> 7"

/* The function, the source file and the run have that name, and the thread and the module a shorter one. */
static void simulate_hostile_names(void) {
    g_setenv("NAME", HOSTILE, TRUE);
    g_setenv("SHORT", "# <\"&;\n\033\xff 1", TRUE);
    compile("gcc", "hot.c", "plain");
    shell("gcc -O2 -g -D_GNU_SOURCE -ffile-prefix-map=\"$SOURCES=/src/${NAME#=}\" \"$SOURCES/hot.c\" -o lines;"
          "objcopy --redefine-sym \"hot_spot=$NAME\" plain \"$SHORT\"");
    struct one_run recording = begin_one_run(HOSTILE);
    run_hot(recording.script, g_getenv("SHORT"), HOSTILE, 300);
    run_hot(recording.script, "lines", "hot_spot", 300);
    end_one_run(recording);
}

Test(profile_formats, hostile_names_stay_text) {
    simulate_hostile_names();
    struct child *folded = EXPORTED("folded", "--run", "last"), *svg = EXPORTED("svg", "--run", "last"),
                 *xml = EXPORTED("perfsuite", "--run", "last");
    for (const char *const *text = ARGS(folded->out, svg->out, xml->out, folded->err, svg->err, xml->err); *text;
         text++)
        cr_expect(g_utf8_validate(*text, -1, NULL) && !strchr(*text, '\033'), "%s", *text);
    cr_expect_eq(folded_sum(folded->out, ""), json_sum(ROWS("top", "--run", "last"), "self_ns"));
    cr_expect_gt(folded_sum(folded->out, ";outer;=</script>\"'&:\\x0a\\x1b[1m\xef\xbf\xbd]]>_7 "), 0, "%s",
                 folded->out);
    cr_expect_gt(folded_sum(folded->out, "#_<\"&:\\x0a\\x1b\xef\xbf\xbd_1;"), 0, "%s", folded->out);
    cr_expect_not_null(strstr(xpath(svg->out, "string(/*/*[1])"), "(" HOSTILE_SHOWN ")"));
    cr_expect_not_null(strstr(xpath(svg->out, "string(/*)"), HOSTILE_SHOWN "\nin # <\"&;\\x0a"));
    cr_expect_str_eq(xpath(xml->out, "string(//function[starts-with(@name, '=')]/@name)"), HOSTILE_SHOWN);
    cr_expect_str_eq(xpath(xml->out, "string(//file[function/@name='hot_spot']/@name)"),
                     text_of("/src/%s/hot.c", &HOSTILE_SHOWN[1]));
}

Test(profile_formats, flamegraph_pl_reads_every_line) {
    if (!g_file_test(FLAMEGRAPH_PL, G_FILE_TEST_EXISTS))
        cr_skip_test("needs flamegraph.pl, from libdevel-nytprof-perl");
    simulate_hostile_names();
    const char *folded = EXPORTED("folded", "--run", "last", "--weight", "samples")->out;
    struct child *drawn = succeed(own(child_start(ARGS("perl", FLAMEGRAPH_PL), folded)));
    cr_expect_str_empty(drawn->err);
    cr_expect_eq(printed_number(drawn, "<title>all ("), json_sum(ROWS("top", "--run", "last"), "samples"));
}

Test(profile_formats, an_empty_selection_says_so) {
    simulate_split("split", 2);
    struct child *folded = EXPORTED("folded", "--until", "2001-01-01T00:00");
    cr_expect_str_empty(folded->out);
    cr_expect_not_null(strstr(folded->err, "no samples"));
    cr_expect_not_null(strstr(xpath(EXPORTED("svg", "--until", "2001-01-01T00:00")->out, "string(/*)"), "No samples"));
    cr_expect_str_eq(
        xpath(EXPORTED("perfsuite", "--until", "2001-01-01T00:00")->out, "count(/multihwpcprofilereport[not(*)])"),
        "1");
}

Test(profile_formats, the_picture_says_what_limits_it) {
    compile("gcc", "hot.c", "hot");
    struct one_run recording = begin_one_run("bare");
    run_stripped(recording.script, path_join(scratch, "hot"), "hot_spot", 300);
    end_one_run(recording);
    const char *notes = xpath(EXPORTED("svg", "--run", "last")->out, "//*[@class='note']/text()");
    cr_expect(strstr(notes, "bare is stripped") && strstr(notes, "frames without a name"), "%s", notes);
    const char *unknown = "count(//module[@name='bare']/file[@name='?\?']/function[@name='?\?']/line[@lineno=0])";
    cr_expect_eq(xpath_number(EXPORTED("perfsuite", "--run", "last")->out, unknown), 1);
}

Test(profile_formats, perfsuite_has_lines_under_mapped_paths) {
    compile("gcc -g -ffile-prefix-map=" PROGRAM_SOURCES "=/build/app", "hot.c", "hot");
    compile("gcc -g", "hot.c", "unmapped");
    struct one_run recording = begin_one_run("hot");
    run_hot(recording.script, "hot", offset_in(path_join(scratch, "unmapped"), "hot_spot@line: hot"), 300);
    end_one_run(recording);
    const char *xml = EXPORTED("perfsuite", "--run", "last", "--prefix-map", "/build=/early", "--prefix-map",
                               "/build/app/=/home/me/", "--prefix-map", "/build/ap=/partial")
                          ->out;
    const char *line = text_of("//file[@name='/home/me/hot.c']/function[@name='hot_spot']/line[@lineno=%d]",
                               (int)marked_line("hot.c", "hot"));
    cr_expect_eq(xpath_number(xml, text_of("count(%s)", line)), 1, "%s", xml);
    expect_int(xpath_number(xml, line), 300);
    expect_int(xpath_number(xml, text_of("%s/ancestor::hwpcprofile/period", line)), MS(1));
}

/* The elements and attributes of a document in their order, as lines with their depth. */
static GStrv outline_of(const char *path) {
    need_program("xmllint");
    return g_strsplit(shell(text_of("xmllint --nonet --debug '%s' | grep -E '^ *(ELEMENT|ATTRIBUTE) '", path))->out,
                      "\n", -1);
}

Test(profile_formats, perfsuite_has_the_structure_of_a_real_report) {
    simulate_split("split", 3);
    g_auto(GStrv) real = outline_of(need_public_file("perfsuite/mhpr.xml"));
    g_auto(GStrv) ours = outline_of(write_file("ours.xml", EXPORTED("perfsuite", "--run", "split")->out));
    /* Up to the first line, ours is the real one with some left out. After it, only those parts repeat. */
    char **own_part = ours;
    for (char **part = real; *part && !strstr(*own_part, "lineno"); part++)
        own_part += g_str_equal(*part, *own_part);
    cr_expect_not_null(strstr(*own_part, "lineno"), "the real report has no '%s' there", *own_part);
    for (; *own_part; own_part++)
        cr_expect(g_strv_contains((const char *const *)real, *own_part), "%s", *own_part);
}

Test(profile_formats, flags_of_other_formats_and_bad_values_are_refused) {
    expect_refusal(RINGSIDE("export", "--format", "svg", "--no-source"), 2, "--no-source goes with --format html");
    expect_refusal(RINGSIDE("export", "--format", "html", "--weight", "time"), 2, "svg or folded");
    expect_refusal(RINGSIDE("export", "--format", "perfsuite", "--no-inline"), 2, "svg or folded");
    expect_refusal(RINGSIDE("export", "--format", "prometheus", "--split", "cpu"), 2, "svg or folded");
    expect_refusal(RINGSIDE("export", "--format", "folded", "--prefix-map", "a=b"), 2, "perfsuite");
    expect_refusal(RINGSIDE("export", "--format", "folded", "--weight", "bytes"), 2, "time, samples");
    expect_refusal(RINGSIDE("export", "--format", "svg", "--split", "line"), 2, "thread");
    expect_refusal(RINGSIDE("export", "--format", "perfsuite", "--prefix-map", "/build"), 2, "OLD=NEW");
}
