/* A simulated service that runs for long, for the tests of history. */
#pragma once

#include "simulated.h"

/* The process "quarters" on CPU 0, which is sampled every 10 ms. In each second it computes for 300 ms in decode, 200
 * in validate and 100 in transform, give or take 20 each, and sleeps for the rest. */
struct service {
    struct script *script;
    struct script_thread *thread;
    GRand *random;
    int64_t now_ns; /* a time of the script */
};

/* It begins at a whole hour of Unix time. */
struct service begin_service(void);
void serve_seconds(struct service *service, int seconds);

/* Computes in one function, all the time. */
void serve_only(struct service *service, int seconds, const char *function);

void end_service(struct service service);

/* Deletes the rings, as the budget does in the end. */
void delete_rings(void);
