/* A function's instructions, each with its source line and its samples. */
#pragma once

#include "query/answer/answer.h"

analysis query_annotate;
