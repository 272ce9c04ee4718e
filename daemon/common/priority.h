/* Keeps the daemon ahead of its rings, however many threads compete with it. Called from the main thread only. */
#pragma once

/* Threads that start later inherit the raised priority. */
void priority_raise(void);

/* Moves those threads to the real-time class while the CPUs are crowded, and back. */
void priority_follow_load(void);
