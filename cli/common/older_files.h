/* Tells when a command that failed has left an older file in the place of its output. */
#pragma once

/* Remembers the file at a path, if there is one. Accepts NULL. */
void older_files_watch(const char *path);

/* Says which of those files have not been replaced; NULL if none. */
char *older_files_describe(void);
