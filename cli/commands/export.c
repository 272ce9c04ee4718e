/* ringside export. */
#include "base/error.h"
#include "base/units.h"
#include "cli/commands/commands.h"
#include "cli/common/file_command.h"
#include "cli/common/output_file.h"
#include "cli/render/text_output.h"
#include "export/formats.h"
#include "report/report.h"
#include "wire/control.h"

#define RECORDING_WEIGHT_MAX (512 * MIB)

/* The flags that only some formats take. */
static const struct {
    const char *name, *formats[3];
} format_flags[] = {
    {"no-source", {"html"}},       {"newer-source", {"html"}},       {"split", {"svg", "folded"}},
    {"weight", {"svg", "folded"}}, {"no-inline", {"svg", "folded"}}, {"prefix-map", {"perfsuite"}},
};

static int check_flags(json_object *request, const struct export_format *format, GError **error) {
    const char *name = format->write == export_recording ? "html" : format->name;
    for (size_t i = 0; i < G_N_ELEMENTS(format_flags); i++) {
        g_autofree char *takers = g_strjoinv(" or ", (char **)format_flags[i].formats);
        if (doc_get(request, format_flags[i].name) && !g_strv_contains(format_flags[i].formats, name))
            return error_set(error, ERROR_USAGE, "--%s goes with --format %s, not %s", format_flags[i].name, takers,
                             name);
    }
    return 0;
}

static int prepare_export(json_object *request, GError **error) {
    const struct export_format *format = NULL;
    int r = export_format_of(request, &format, error) ?: check_flags(request, format, error);
    if (!doc_string(request, "output"))
        doc_set_string(request, "output", "-");
    if (r != 0)
        return r;
    /* Another host sends only data, and so cannot put a script of its own in the page. */
    if (format->write == export_html && request_names_hosts(request)) {
        doc_set_string(request, "format", EXPORT_RECORDING);
        doc_set_bool(request, "joins", true);
    }
    return format->needs_file ? file_command_refuse_terminal(request, format->name, error) : 0;
}

static int write_export(json_object *request, int fd, struct answer *answer, GError **error) {
    const struct export_format *format = NULL;
    int r = export_format_of(request, &format, error);
    if (r != 0)
        return r;
    if (format->tells_of_daemon && !doc_bool(request, "read-only")) {
        json_object *status = NULL;
        control_status(doc_string(request, "store"), &status, NULL);
        doc_set(request, "daemon", status ?: json_object_new_object());
    }
    return export_write(format, request, fd, answer, error);
}

static int load_recording(const char *path, json_object **ret_recording, GError **error) {
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);
    if (!file)
        return error_errno(error, "cannot read %s back", path);
    struct span encoded = span_of(g_mapped_file_get_contents(file), g_mapped_file_get_length(file));
    g_autoptr(json_object) recording = NULL;
    if (doc_weigh(encoded) > RECORDING_WEIGHT_MAX || doc_decode(&encoded, &recording) < 0)
        return error_set(error, EBADMSG, "its report is too large, or makes no sense");
    if (doc_int(recording, "version") != REPORT_DATA_VERSION)
        return error_set(error, EPROTO, "its report is of another version; use the same ringside on both ends");
    *ret_recording = g_steal_pointer(&recording);
    return 0;
}

static int join_reports(json_object *request, json_object *parts, GError **error) {
    g_autoptr(json_object) recordings = json_object_new_array();
    for (size_t i = 0; i < doc_length(parts); i++) {
        json_object *part = doc_at(parts, i), *recording = NULL;
        const char *path = doc_string(part, "path");
        int r = path ? load_recording(path, &recording, error) : 0;
        if (r != 0)
            return error_prefix(error, r, "%s: ", doc_string(part, "label"));
        json_object_array_add(recordings, recording = recording ?: json_object_new_object());
        DOC_SHARE(recording, part, "label", "role", "clock_offset_ns", "failure");
    }
    g_autofree char *page = report_page(recordings, NULL);
    return output_file_write(doc_string(request, "output"), page, error);
}

static int export_here(json_object *request, GError **error) {
    g_autoptr(answer) answer = answer_new();
    int r = file_command_write(&export_command, request, answer, &(uint64_t){0}, error);
    if (r == 0)
        text_print_quality(answer, stderr);
    return r;
}

const struct command export_command = {
    .name = "export",
    .summary = "Write the selection as an HTML report, or in another tool's format",
    .example = "ringside export --run nightly --format html -o nightly.html",
    .flags =
        (const struct flag[]){
            {"format", FLAG_VALUE, "FORMAT", "One of html, svg, folded, pprof, perfetto, perfsuite or prometheus"},
            {"no-source", FLAG_SWITCH, NULL, "For html: leave source code out"},
            NEWER_SOURCE_FLAG,
            {"split", FLAG_LIST, "KEYS",
             "For svg and folded, the lowest frames. Any of process (the default), thread, cpu and none"},
            {"weight", FLAG_VALUE, "WHAT", "For svg and folded, what is counted. One of time (the default) or samples"},
            {"no-inline", FLAG_SWITCH, NULL, "For svg and folded: leave inlined functions out, which is faster"},
            {"prefix-map", FLAG_REPEATED, "OLD=NEW", "For perfsuite: move source paths from the folder OLD to NEW"},
            {"output", FLAG_VALUE, "FILE", "The file; by default stdout", .letter = 'o', .is_local = true},
            {0}},
    .selects = true,
    .names_code = true,
    .execute = export_here,
    .remote = REMOTE_FILE,
    .prepare_file = prepare_export,
    .write_file = write_export,
    .join_files = join_reports,
};
