#include "cli/common/run_tags.h"

#include "base/error.h"

static int parse_tags(const struct options *options, json_object *tags, GError **error) {
    for (const char *const *given = options->record.tags; given && *given; given++) {
        const char *tag = *given, *equals = strchr(tag, '=');
        if (!equals || equals == tag || !g_utf8_validate(tag, equals - tag, NULL))
            return error_set(error, ERROR_USAGE, "--tag: '%s' is not KEY=VALUE", tag);
        g_autofree char *key = g_strndup(tag, (size_t)(equals - tag));
        doc_set_string(tags, key, equals + 1);
    }
    return 0;
}

int run_tags_describe(const struct options *options, const char *default_name, json_object *description,
                      GError **error) {
    const char *name = options->record.name;
    if (name && (g_str_equal(name, "last") || !name[strspn(name, "0123456789")]))
        return error_set(error, ERROR_USAGE, "--run would take '%s' for another run; choose a word", name);
    doc_set_string(description, "name", name ?: default_name);
    return parse_tags(options, doc_add_map(description, "tags"), error);
}

void run_tags_add_job(json_object *tags) {
    /* GitHub Actions, GitLab, Jenkins. A pull request's source branch takes precedence over its merge ref. */
    static const struct {
        const char *tag, *variables[8];
    } sources[] = {
        {"commit", {"GITHUB_SHA", "CI_COMMIT_SHA", "GIT_COMMIT"}},
        {"branch",
         {"GITHUB_HEAD_REF", "GITHUB_REF_NAME", "CI_COMMIT_REF_NAME", "CI_COMMIT_BRANCH", "CHANGE_BRANCH",
          "BRANCH_NAME", "GIT_BRANCH"}},
        {"job", {"GITHUB_RUN_ID", "CI_JOB_ID", "BUILD_TAG", "BUILD_ID"}},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(sources); i++)
        for (const char *const *variable = sources[i].variables; *variable && !doc_get(tags, sources[i].tag);
             variable++)
            if (*(g_getenv(*variable) ?: ""))
                doc_set_string(tags, sources[i].tag, g_getenv(*variable));
}

int run_tags_forward_job(struct options *options, GError **error) {
    g_autoptr(json_object) tags = json_object_new_object();
    int r = parse_tags(options, tags, error);
    if (r != 0)
        return r;
    run_tags_add_job(tags);
    json_object *flags = json_object_new_array();
    json_object_object_foreach (tags, key, value) {
        g_autofree char *tag = g_strconcat(key, "=", json_object_get_string(value), NULL);
        json_object_array_add(flags, json_object_new_string(tag));
    }
    return options_set(options, "tag", flags, error);
}
