/* Where threads blocked, on what, and who woke them. Every wait is in the switch records, and some have a sampled
 * stack. The others of a thread are divided like its sampled waits of about the same length. */
#pragma once

#include "query/answer/answer.h"

analysis query_waits;
