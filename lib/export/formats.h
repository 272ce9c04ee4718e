/* The formats of `export`. A new one is one file, and one row in formats.c. */
#pragma once

#include <stdio.h>

#include "query/request/request.h"

/* Writes the request's selection, and gives the answer its window and quality. The caller checks `out` for errors. */
typedef int exporter(const struct request *request, FILE *out, struct answer *answer, GError **error);

exporter export_html, export_recording, export_perfetto, export_pprof, export_folded, export_svg, export_perfsuite,
    export_prometheus;

/* A report's data without the page. The client builds one page from the data of all hosts. */
#define EXPORT_RECORDING "recording"

struct export_format {
    const char *name;
    exporter *write;
    bool needs_file;      /* not to be written to a terminal */
    bool is_internal;     /* requested only over the remote protocol */
    bool tells_of_daemon; /* the request must carry the daemon's status */
};

/* A NULL `wanted` gives a usage error. */
int export_format_named(const char *wanted, const struct export_format **ret_format, GError **error);

int export_write(const struct export_format *format, const struct request *request, int fd, struct answer *answer,
                 GError **error);
