/* The recorded runs, newest first. */
#pragma once

#include "query/answer/answer.h"

analysis query_runs;
