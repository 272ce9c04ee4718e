/* The lines of a run in progress that are worth a watchpoint, best first. */
#pragma once

#include "query/answer/answer.h"

/* For `run --watch`: rows have pid and address, and "threads" has the sampled threads of each pid. */
analysis query_watch_targets;
