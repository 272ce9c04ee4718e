#include "cli/record/ci_files.h"

#include "base/error.h"
#include "cli/common/output_file.h"
#include "cli/render/render.h"
#include "compare/comparison.h"
#include "export/benchmark_json.h"

const struct flag dashboard_flags[] = {
    {"github-benchmark", FLAG_VALUE, "FILE",
     "Write times and scores for github-action-benchmark (customSmallerIsBetter)"},
    {"bencher", FLAG_VALUE, "FILE", "Write them in the Bencher Metric Format, version 0"},
    {"bencher-v1", FLAG_VALUE, "FILE", "The same in version 1, which new Bencher projects take"},
    {0},
};

static const struct {
    const char *flag;
    json_object *(*make)(const char *run_name, json_object *metrics);
} dashboards[] = {{"github-benchmark", benchmark_json_for_github},
                  {"bencher", benchmark_json_for_bencher},
                  {"bencher-v1", benchmark_json_for_bencher_v1}};

static const char *const file_flags[] = {"summary", "junit", "html", "github-benchmark", "bencher", "bencher-v1"};

int ci_files_check(json_object *request, GError **error) {
    for (size_t i = 0; i < G_N_ELEMENTS(file_flags); i++) {
        const char *path = doc_string(request, file_flags[i]);
        int r = path ? output_file_check(path, error) : 0;
        if (r != 0)
            return error_prefix(error, r, "--%s: ", file_flags[i]);
    }
    return 0;
}

bool ci_files_take_stdout(json_object *request) {
    for (size_t i = 0; i < G_N_ELEMENTS(file_flags); i++)
        if (g_strcmp0(doc_string(request, file_flags[i]), "-") == 0)
            return true;
    return false;
}

bool ci_files_want_dashboards(json_object *request) {
    for (size_t i = 0; i < G_N_ELEMENTS(dashboards); i++)
        if (doc_string(request, dashboards[i].flag))
            return true;
    return false;
}

int ci_files_write_dashboards(json_object *request, const struct measurements *run, const char *name, GError **error) {
    g_autoptr(json_object) metrics = json_object_new_array();
    comparison_describe_alone(run, COMPARISON_CONFIDENCE, metrics);
    int r = 0;
    for (size_t i = 0; r == 0 && i < G_N_ELEMENTS(dashboards); i++) {
        const char *path = doc_string(request, dashboards[i].flag);
        g_autoptr(json_object) document = path ? dashboards[i].make(name ?: "benchmark", metrics) : NULL;
        g_autofree char *json = path ? render_json(document) : NULL;
        r = path ? output_file_write(path, json, error) : 0;
    }
    return r;
}
