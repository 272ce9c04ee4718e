/* The name by which a function is matched between two builds or two executions. */
#pragma once

/* Drops a compiler's suffix on a clone. Of node's names it keeps "JS:FUNCTION SCRIPT": not the tier, the script's
 * folder or the place in it. The caller frees the result. */
char *stable_name(const char *function);
