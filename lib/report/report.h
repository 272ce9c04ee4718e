/* The HTML report: what a page knows of a selection, and the page itself. Its script draws all that is shown. */
#pragma once

#include "query/request/request.h"

/* Of the data that the page's script reads, which another host may have gathered. page/recording.js describes it. */
enum {
    REPORT_DATA_VERSION = 1
};

/* Gathers a recording: the page's data on the request's selection. The answer gets its window and quality. */
int report_gather(const struct request *request, struct answer *answer, json_object **ret_recording, GError **error);

/* The page about a list of recordings, to each of which it adds `caveats`. `comparison` is the answer of `compare` on
 * the two of them, or NULL. */
char *report_page(json_object *recordings, json_object *comparison);
