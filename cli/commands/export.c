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

static int check_flags(const struct options *options, const struct export_format *format, GError **error) {
    const char *name = format->write == export_recording ? "html" : format->name;
    for (size_t i = 0; i < G_N_ELEMENTS(format_flags); i++) {
        g_autofree char *formats = g_strjoinv(" or ", (char **)format_flags[i].formats);
        if (options_have(options, format_flags[i].name) && !g_strv_contains(format_flags[i].formats, name))
            return error_set(error, ERROR_USAGE, "--%s goes with --format %s, not %s", format_flags[i].name, formats,
                             name);
    }
    return 0;
}

static int prepare_export(struct options *options, GError **error) {
    const struct export_format *format = NULL;
    int r = export_format_named(options->output.format, &format, error) ?: check_flags(options, format, error);
    if (!options->output.path)
        options->output.path = "-";
    if (r != 0)
        return r;
    /* A remote host sends only data, so that it cannot inject a script into the page. */
    if (format->write == export_html && options_name_hosts(options))
        options_set(options, "format", json_object_new_string(EXPORT_RECORDING), NULL);
    return format->needs_file ? file_command_refuse_terminal(options, format->name, error) : 0;
}

static int write_export(const struct options *options, int fd, struct answer *answer, GError **error) {
    const struct export_format *format = NULL;
    int r = export_format_named(options->output.format, &format, error);
    if (r != 0)
        return r;
    struct request request = options->request;
    g_autoptr(json_object) status = NULL;
    if (format->tells_of_daemon && !request.is_read_only) {
        control_status(request.store, &status, NULL);
        request.daemon_status = status = status ?: json_object_new_object();
    }
    return export_write(format, &request, fd, answer, error);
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

static bool joins_reports(const struct options *options) {
    return g_ascii_strcasecmp(options->output.format, EXPORT_RECORDING) == 0;
}

static int join_reports(const struct options *options, json_object *parts, GError **error) {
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
    return output_file_write(options->output.path, page, error);
}

static int export_locally(struct options *options, GError **error) {
    g_autoptr(answer) answer = answer_new();
    int r = file_command_write(options, answer, &(uint64_t){0}, error);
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
            {"format", TEXT(output.format), "FORMAT",
             "One of html, svg, folded, pprof, perfetto, perfsuite or prometheus",
             OF({"html"}, {"svg"}, {"folded"}, {"pprof"}, {"perfetto"}, {"perfsuite"}, {"prometheus"})},
            {"no-source", SWITCH(request.no_source), "For html: leave source code out"},
            NEWER_SOURCE_FLAG,
            {"split", CHOICES(request.export.split), "KEYS",
             "For svg and folded, the lowest frames. Any of process (the default), thread, cpu and none",
             OF({"none", BY_NOTHING}, {"thread", BY_THREAD}, {"process", BY_PROCESS}, {"cpu", BY_CPU})},
            {"weight", CHOICE(request.export.weight), "WHAT",
             "For svg and folded, what is counted. One of time (the default) or samples",
             OF({"time", WEIGHT_TIME}, {"samples", WEIGHT_SAMPLES})},
            {"no-inline", SWITCH(request.no_inline),
             "For svg and folded: leave inlined functions out, which is faster"},
            {"prefix-map", REPEATED(request.export.prefix_maps), "OLD=NEW",
             "For perfsuite: move source paths from the folder OLD to NEW"},
            {"output", TEXT(output.path), "FILE", "The file; by default stdout", .hint = HINT_FILE, .letter = 'o',
             .is_local = true},
            {0}},
    .selects = true,
    .symbolizes = true,
    .execute = export_locally,
    .remote = REMOTE_FILE,
    .prepare_file = prepare_export,
    .write_file = write_export,
    .joins_files = joins_reports,
    .join_files = join_reports,
};
