#include "export/formats.h"

#include <fcntl.h>

#include "base/error.h"
#include "base/text.h"

static const struct export_format formats[] = {
    {"html", export_html, .needs_file = true},
    {"svg", export_svg},
    {"folded", export_folded},
    {"perfsuite", export_perfsuite},
    {EXPORT_RECORDING, export_recording, .needs_file = true, .is_internal = true},
    {"pprof", export_pprof, .needs_file = true},
    {"perfetto", export_perfetto, .needs_file = true},
    {"prometheus", export_prometheus, .tells_of_daemon = true},
};

int export_format_named(const char *wanted, const struct export_format **ret_format, GError **error) {
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        if (!formats[i].is_internal)
            g_ptr_array_add(names, (char *)formats[i].name);
        if (wanted && g_ascii_strcasecmp(wanted, formats[i].name) == 0) {
            *ret_format = &formats[i];
            return 0;
        }
    }
    g_autofree char *choices = text_join_some(names, names->len);
    if (wanted)
        return error_set(error, ERROR_USAGE, "--format: '%s' is not one of %s", wanted, choices);
    return error_set(error, ERROR_USAGE, "name a --format, one of %s", choices);
}

int export_write(const struct export_format *format, const struct request *request, int fd, struct answer *answer,
                 GError **error) {
    FILE *out = fdopen(fcntl(fd, F_DUPFD_CLOEXEC, 0), "w");
    if (!out)
        return error_errno(error, "cannot write the output");
    int r = format->write(request, out, answer, error);
    bool has_failed = ferror(out);
    if ((fclose(out) != 0 || has_failed) && r == 0)
        return error_errno(error, "cannot write the output");
    return r;
}
