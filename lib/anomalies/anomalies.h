/* When the host or a process left its norm, worst first. */
#pragma once

#include "query/request/request.h"

analysis query_anomalies;
