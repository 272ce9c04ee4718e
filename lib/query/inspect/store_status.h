/* What a store holds, and what recording it cost: the part of `status` that comes from the files. */
#pragma once

#include "query/answer/answer.h"

analysis query_history;
