/* Raises the daemon's priority, so that it drains its rings in time under any load. For the main thread only. */
#pragma once

/* Threads that start later inherit the raised priority. */
void priority_raise(void);

/* Moves the raised threads to SCHED_RR while the CPUs are overloaded, and back afterwards. */
void priority_follow_load(void);
