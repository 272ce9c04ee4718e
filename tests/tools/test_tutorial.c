/* Runs the commands in the tutorial's console blocks, and holds what they print to what it shows. */
#include "common/fixture.h"
#include "common/programs.h"

LIVE_SUITE(tutorial);

#define DOCS PROGRAM_SOURCES "/../../docs"

/* The words of a table's heading, whose widths depend on the figures below it. */
static const char *heading_pattern(const char *line) {
    g_autoptr(GRegex) blanks = g_regex_new(" +", 0, 0, NULL);
    g_autofree char *pattern = g_regex_replace_literal(blanks, line + strspn(line, " "), -1, 0, " +", 0, NULL);
    return text_of("(?m)^ *%s$", pattern);
}

Test(tutorial, its_commands_work_and_lead_to_the_function_that_it_names) {
    shell("cp \"" DOCS "/words.c\" .");
    g_auto(GStrv) lines = g_strsplit(read_file(DOCS "/tutorial.md"), "\n", -1);
    const char *printed = NULL;
    unsigned commands = 0, headings = 0;
    for (char **line = lines; *line; line++) {
        if (g_str_has_prefix(*line, "$ ")) {
            /* What the gate concludes from real timings is not asserted. */
            printed =
                shell(text_of("sudo() { shift; RINGSIDE_STORE='%s' '%s' \"$@\"; }\n%s || %s", store, path_ringside(),
                              *line + 2, strstr(*line, "--fail-above") ? "[ $? = 3 -o $? = 5 ]" : "exit 1"))
                    ->out;
            commands++;
        } else if (g_str_has_prefix(*line, "```")) {
            printed = NULL;
        } else if (printed && g_regex_match_simple("^[A-Z ]{20,}$", *line, 0, 0)) {
            cr_expect(g_regex_match_simple(heading_pattern(*line), printed, 0, 0), "no '%s' in %s", *line, printed);
            headings++;
        } else if (printed && strstr(*line, "while (")) {
            cr_expect_str_eq(printed, text_of("%s\n", *line));
        }
    }
    cr_expect(commands >= 9 && headings >= 4, "%u commands, %u headings", commands, headings);
    cr_expect_str_eq(json_text(json_item(ROWS("top", "--run", "candidate"), 0), "function"), "lookup");
    cr_expect(strstr(read_file(path_join(scratch, "candidate.html")), "lookup"));
}
