#include "cli/record/ci_files.h"

#include "base/error.h"
#include "cli/common/output_file.h"
#include "cli/render/render.h"
#include "compare/comparison.h"
#include "export/benchmark_json.h"

const struct flag dashboard_flags[] = {
    {"github-benchmark", TEXT(ci.github_benchmark), "FILE",
     "Write times and scores for github-action-benchmark (customSmallerIsBetter)", .hint = HINT_FILE},
    {"bencher", TEXT(ci.bencher), "FILE", "Write them in the Bencher Metric Format, version 0", .hint = HINT_FILE},
    {"bencher-v1", TEXT(ci.bencher_v1), "FILE", "The same in version 1, which new Bencher projects take",
     .hint = HINT_FILE},
    {0},
};

enum {
    FILE_COUNT = 6
};

struct named_file {
    const char *flag, *path;
    json_object *(*make_dashboard)(const char *run_name, json_object *metrics); /* or NULL */
};

static struct named_file file_at(const struct options *options, size_t index) {
    const struct ci_options *ci = &options->ci;
    const struct named_file files[FILE_COUNT] = {
        {"summary", ci->summary},
        {"junit", ci->junit},
        {"html", ci->html},
        {"github-benchmark", ci->github_benchmark, benchmark_json_for_github},
        {"bencher", ci->bencher, benchmark_json_for_bencher},
        {"bencher-v1", ci->bencher_v1, benchmark_json_for_bencher_v1},
    };
    return files[index];
}

int ci_files_check(const struct options *options, GError **error) {
    for (size_t i = 0; i < FILE_COUNT; i++) {
        struct named_file file = file_at(options, i);
        int r = file.path ? output_file_check(file.path, error) : 0;
        if (r != 0)
            return error_prefix(error, r, "--%s: ", file.flag);
    }
    return 0;
}

bool ci_files_use_stdout(const struct options *options) {
    for (size_t i = 0; i < FILE_COUNT; i++)
        if (g_strcmp0(file_at(options, i).path, "-") == 0)
            return true;
    return false;
}

bool ci_files_want_dashboards(const struct options *options) {
    return options->ci.github_benchmark || options->ci.bencher || options->ci.bencher_v1;
}

int ci_files_write_dashboards(const struct options *options, const struct measurements *run, const char *name,
                              GError **error) {
    g_autoptr(json_object) metrics = json_object_new_array();
    comparison_describe_alone(run, COMPARISON_CONFIDENCE, metrics);
    int r = 0;
    for (size_t i = 0; r == 0 && i < FILE_COUNT; i++) {
        struct named_file file = file_at(options, i);
        if (!file.path || !file.make_dashboard)
            continue;
        g_autoptr(json_object) document = file.make_dashboard(name ?: "benchmark", metrics);
        g_autofree char *json = render_json(document);
        r = output_file_write(file.path, json, error);
    }
    return r;
}
