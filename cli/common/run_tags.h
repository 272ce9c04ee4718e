/* A new run's name and tags. */
#pragma once

#include "cli/common/command.h"

/* Sets `name` and `tags` in a run's description, from --name and --tag. */
int run_tags_describe(const struct options *options, const char *default_name, json_object *description,
                      GError **error);

/* Adds the current CI job's commit, branch and id to `tags`, unless they are set. */
void run_tags_add_job(json_object *tags);

/* Adds the same tags to --tag, for a remote host, which does not see this environment. */
int run_tags_forward_job(struct options *options, GError **error);
