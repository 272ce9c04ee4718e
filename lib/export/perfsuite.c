/* PerfSuite's XML, as Eclipse PTP's feedback view and TAU read it: for each thread, samples by source line. */
#include <inttypes.h>

#include "base/error.h"
#include "base/order.h"
#include "base/text.h"
#include "base/u128_map.h"
#include "export/formats.h"
#include "export/profile_reader.h"
#include "export/xml.h"

#define UNKNOWN "??"

enum {
    MODULE,
    SOURCE_FILE,
    FUNCTION,
    LEVEL_COUNT
};

static const char *const elements[LEVEL_COUNT] = {"module", "file", "function"};

struct line_total {
    const struct task_identity *thread;
    const struct source_location *location;
    int64_t samples, weight_ns;
    /* The values that are written. Readers keep only the last of entries that agree in these, so those are added up. */
    uint32_t pid, tid, line;
    char *names[LEVEL_COUNT];
};

struct line_profile {
    struct profile_reader reader;
    struct u128_map numbers;
    GArray *line_totals;
};

static void add_stack(void *context, const struct stack_totals *totals) {
    struct line_profile *profile = context;
    struct line_total fresh = {totals->ref->identities[IDENTITY_THREAD], totals->locations[0]};
    uint32_t *number = u128_map_at(&profile->numbers, fresh.thread->number, (uintptr_t)fresh.location);
    *number = *number ?: g_array_append_val(profile->line_totals, fresh)->len;
    struct line_total *total = &g_array_index(profile->line_totals, struct line_total, *number - 1);
    total->samples += totals->samples;
    total->weight_ns += totals->weight_ns;
}

static int check_prefix_maps(const char *const *maps, GError **error) {
    for (; maps && *maps; maps++)
        if (**maps == '=' || !strchr(*maps, '='))
            return error_set(error, ERROR_USAGE, "--prefix-map: '%s' is not OLD=NEW", *maps);
    return 0;
}

/* As with -ffile-prefix-map, the last matching map applies, but only whole path components match. */
static char *map_path(const char *const *maps, const char *path) {
    for (size_t i = maps ? g_strv_length((char **)maps) : 0; i-- > 0;) {
        const char *map = maps[i], *replacement = strchr(map, '=') + 1;
        size_t length = (size_t)(replacement - 1 - map);
        while (length > 0 && map[length - 1] == '/')
            length--;
        if (strncmp(path, map, length) == 0 && path[length] == '/')
            return g_build_filename(replacement, path + length + 1, NULL);
    }
    return g_strdup(path);
}

static void name_total(struct line_total *total, const char *const *maps) {
    const struct task_info *task = total->thread->latest->info;
    const struct source_location *location = total->location;
    g_autofree char *path = location->file ? map_path(maps, location->file) : NULL;
    total->pid = task->hidden ? 0 : task->pid;
    total->tid = task->hidden ? 0 : task->tid;
    total->line = location->file ? location->line : 0;
    total->names[MODULE] = text_printable(location->module);
    total->names[SOURCE_FILE] = text_printable(path ?: UNKNOWN);
    total->names[FUNCTION] = text_printable(location->named ? location->function : UNKNOWN);
}

static int compare_threads(const struct line_total *a, const struct line_total *b) {
    return ORDER_OF(a->pid, b->pid) ?: ORDER_OF(a->tid, b->tid);
}

static int compare_line_totals(const void *left, const void *right) {
    const struct line_total *a = left, *b = right;
    int order = compare_threads(a, b);
    for (int level = 0; level < LEVEL_COUNT; level++)
        order = order ?: strcmp(a->names[level], b->names[level]);
    return order ?: ORDER_OF(a->line, b->line);
}

/* Writes the totals from `first` up to `end`, which agree in their names above `level`. */
static void write_level(FILE *out, const struct line_total *first, const struct line_total *end, int level) {
    int indent = 6 + 2 * level;
    for (const struct line_total *next = first; first < end; first = next) {
        if (level == LEVEL_COUNT) {
            int64_t samples = 0;
            for (; next < end && next->line == first->line; next++)
                samples += next->samples;
            fprintf(out, "%*s<line lineno=\"%u\">%" PRId64 "</line>\n", indent, "", first->line, samples);
            continue;
        }
        while (next < end && g_str_equal(next->names[level], first->names[level]))
            next++;
        fprintf(out, "%*s<%s", indent, "", elements[level]);
        xml_print(out, " name=\"%s\">\n", first->names[level]);
        write_level(out, first, next, level + 1);
        fprintf(out, "%*s</%s>\n", indent, "", elements[level]);
    }
}

static void write_origin(FILE *out, json_object *window, const char *indent) {
    g_autoptr(GDateTime) start = g_date_time_new_from_iso8601(doc_string(window, "start") ?: "", NULL);
    char date[32] = "";
    ctime_r(&(time_t){start ? g_date_time_to_unix(start) : 0}, date);
    g_autofree char *host = text_printable(doc_string(window, "host") ?: "unknown");
    xml_print(out, "%s<date>%s</date>\n%s<hostname>%s</hostname>\n%s<domainname>(none)</domainname>\n", indent,
              g_strchomp(date), indent, host, indent);
}

/* The event is named for the unit of the period, which is time whichever event took the samples. */
static void write_thread(FILE *out, const struct query_plan *plan, const struct line_total *first,
                         const struct line_total *end) {
    int64_t samples = first->samples, weight_ns = first->weight_ns;
    for (const struct line_total *total = first + 1; total < end; total++) {
        samples += total->samples;
        weight_ns += total->weight_ns;
    }
    const struct task_info *task = first->thread->latest->info;
    g_autofree char *command = text_printable(task->hidden ? "[other PID namespaces]" : task->comm ?: "");
    fputs("  <hwpcprofilereport version=\"0.1\" generator=\"ringside\">\n", out);
    write_origin(out, plan->answer->window, "    ");
    fputs("    <executioninfo>\n", out);
    write_origin(out, plan->answer->window, "      ");
    xml_print(out,
              "      <pid>%u</pid>\n      <thread>%u</thread>\n      <command>%s</command>\n"
              "      <machineinfo>\n        <cpucount>%u</cpucount>\n      </machineinfo>\n"
              "    </executioninfo>\n    <hwpcprofile mapper=\"ringside\">\n"
              "      <hwpcevent class=\"ringside\" version=\"1\" type=\"native\" name=\"%s\" domain=\"all\"/>\n"
              "      <period>%" PRId64 "</period>\n      <totalsamples>%" PRId64 "</totalsamples>\n",
              first->pid, first->tid, command, plan->shard_count, weight_ns ? "CPU_TIME_NS" : "SAMPLES",
              MAX((weight_ns + samples / 2) / samples, 1), samples);
    write_level(out, first, end, MODULE);
    fputs("    </hwpcprofile>\n  </hwpcprofilereport>\n", out);
}

static void line_profile_clear(struct line_profile *profile) {
    for (unsigned i = 0; i < profile->line_totals->len; i++)
        for (int level = 0; level < LEVEL_COUNT; level++)
            g_free(g_array_index(profile->line_totals, struct line_total, i).names[level]);
    g_array_unref(profile->line_totals);
    u128_map_clear(&profile->numbers);
    profile_reader_clear(&profile->reader);
}

int export_perfsuite(const struct request *request, FILE *out, struct answer *answer, GError **error) {
    __attribute__((cleanup(line_profile_clear))) struct line_profile profile = {
        .line_totals = g_array_new(FALSE, FALSE, sizeof(struct line_total))};
    const char *const *maps = request->export.prefix_maps;
    int r = check_prefix_maps(maps, error);
    r = r ?: profile_reader_open(&profile.reader, request, BY_THREAD, SYMBOLIZE_LINES, answer, error);
    if (r != 0)
        return r;
    profile_reader_read(&profile.reader, add_stack, &profile);
    profile_reader_note_rates(&profile.reader, "select one run");
    struct line_total *totals = (void *)profile.line_totals->data;
    unsigned count = profile.line_totals->len;
    for (unsigned i = 0; i < count; i++) {
        name_total(&totals[i], maps);
        symbolizer_explain_line(profile.reader.symbolizer, totals[i].location);
    }
    g_array_sort(profile.line_totals, compare_line_totals);

    fputs(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<multihwpcprofilereport version=\"0.4\" generator=\"ringside\">\n",
        out);
    if (count == 0)
        fputs("  <!-- The selection has no samples. -->\n", out);
    for (unsigned first = 0, next = 0; first < count; first = next) {
        while (next < count && compare_threads(&totals[first], &totals[next]) == 0)
            next++;
        write_thread(out, profile.reader.plan, totals + first, totals + next);
    }
    fputs("</multihwpcprofilereport>\n", out);
    return 0;
}
