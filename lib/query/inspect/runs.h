/* The recorded runs, newest first. */
#pragma once

#include "query/request/request.h"

analysis query_runs;
