/* The short form of `explain`, with which `run` ends. */
#pragma once

/* Prints a run's verdict on stderr, with the causes of what was disturbed. */
void explain_briefly(const char *store, const char *run);
