/* Switches, migrations, time spent running, waiting and blocked, and how long turns and waits were. */
#pragma once

#include "query/answer/answer.h"

analysis query_sched;
