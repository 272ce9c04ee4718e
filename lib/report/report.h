/* The HTML report: the data on a selection, and the page that embeds it. The page's script draws everything. */
#pragma once

#include "query/request/request.h"

/* The version of the page's data, which another host may have gathered. page/recording.js describes the format. */
enum {
    REPORT_DATA_VERSION = 2
};

/* Gathers a recording: the page's data on the request's selection. The answer gets its window and quality. */
int report_gather(const struct request *request, struct answer *answer, json_object **ret_recording, GError **error);

/* Builds the page for a list of recordings, which it changes. `comparison` is the answer of `compare`
 * on two recordings, or NULL. */
char *report_page(json_object *recordings, json_object *comparison);
