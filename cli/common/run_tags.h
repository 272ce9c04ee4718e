/* A new run's name and tags. */
#pragma once

#include "cli/common/command.h"

/* Sets `name` and `tags` in a run's description, from --name and --tag. */
int run_tags_describe(const struct options *options, const char *default_name, json_object *description,
                      GError **error);

/* Adds the commit, branch and id of the CI job that this runs in to the tags, as far as they lack those. */
void run_tags_add_job(json_object *description);

/* Adds the same to a request's --tag, for a host that does not see this environment. */
int run_tags_forward_job(struct options *options, GError **error);
