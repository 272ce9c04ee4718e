#include "browser.h"

const char *page_path(void) {
    return path_join(scratch, "report.html");
}

struct child *browse(const char *scenario, const char *json) {
    need_program("chromedriver");
    g_autofree char *browser = g_find_program_in_path("chromium-headless-shell");
    if (browser)
        g_setenv("CHROMIUM", browser, TRUE);
    g_setenv("TMPDIR", scratch, TRUE);
    g_setenv("HOME", scratch, TRUE);
    need_program("node");
    return succeed(own(child_start(ARGS("node", path_join(PROGRAM_SOURCES, "../browser/scenarios.js"), scenario,
                                        page_path(), json ? write_file("query.json", json) : NULL),
                                   NULL)));
}
