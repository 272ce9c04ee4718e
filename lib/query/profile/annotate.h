/* A function's instructions, each with its source line and its samples. */
#pragma once

#include "query/request/request.h"

analysis query_annotate;
