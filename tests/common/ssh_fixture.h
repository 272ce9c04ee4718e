/* For tests of --host: a real sshd on loopback, and ringside as its client. */
#pragma once

#include "programs.h"

extern const char *address; /* of that sshd */

/* These skip the test if there can be none. */
void need_sshd(void);
void start_sshd(void);

/* Runs ringside with a command's arguments, and those that reach the server and run `program` there. */
struct child *remotely(const char *program, const char *const *arguments);

#define REMOTELY(...) remotely(path_ringside(), ARGS(__VA_ARGS__))
#define ON_HOST(...) REMOTELY(__VA_ARGS__, "--host", address, "--store", store)

/* Writes a shell script into the scratch folder. Returns its path. */
const char *write_script(const char *name, const char *body);
