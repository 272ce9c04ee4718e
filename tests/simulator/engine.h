/* A generated C++ program with very many methods, long names and deep stacks. */
#pragma once

#include "script.h"

/* Builds FOLDER/engine with so many methods, a multiple of 40, and adds a run "engine" of that many iterations. Each
 * method is sampled in each iteration. They come in pairs that differ only in a template argument, Buy or Sell. The
 * methods of the first class call each other 40 deep, and the rest are called from there. */
void engine_simulate(struct script *script, const char *folder, unsigned methods, unsigned iterations);
