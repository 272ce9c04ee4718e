/* The formats of `export`. A new one is one file, and one row in formats.c. */
#pragma once

#include <stdio.h>

#include "query/request/request.h"

/* Writes the request's selection, and gives the answer its window and quality. The caller checks `out` for errors. */
typedef int exporter(const struct request *request, FILE *out, struct answer *answer, GError **error);

exporter export_html, export_recording, export_perfetto, export_pprof, export_folded, export_svg, export_perfsuite,
    export_prometheus;

/* The format of the data in a report, of which the asking end makes one page for all hosts. */
#define EXPORT_RECORDING "recording"

struct export_format {
    const char *name;
    exporter *write;
    bool needs_file;      /* it is not for a terminal */
    bool is_internal;     /* only another ringside asks for it */
    bool tells_of_daemon; /* it wants the daemon's status in the request */
};

/* `wanted` may be NULL, which is an error too. */
int export_format_named(const char *wanted, const struct export_format **ret_format, GError **error);

int export_write(const struct export_format *format, const struct request *request, int fd, struct answer *answer,
                 GError **error);
