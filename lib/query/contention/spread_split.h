/* An allocator gives the same lines to unrelated code in turn, which makes one spread candidate of several faults. */
#pragma once

#include "query/contention/evidence.h"

/* Divides each spread candidate into those of the functions that use a line at about the same time. */
void spread_split(struct evidence *evidence);
