/* Opens the HTML report in a headless Chromium. tests/browser/scenarios.js has what is done there, and expected. */
#pragma once

#include "fixture.h"

/* Where the test is to write the report. */
const char *page_path(void);

/* `json` is a query's output for the scenario to go by, or NULL. Skips the test without a browser. */
struct child *browse(const char *scenario, const char *json);
