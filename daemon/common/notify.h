/* systemd's notification protocol. libsystemd has it too, but cannot be had as a static library. */
#pragma once

#include <stdint.h>

/* Sends lines such as "READY=1" to the service manager, if there is one. */
void notify_send(const char *state);

/* The time within which the manager wants "WATCHDOG=1"; 0 if it does not. */
uint64_t notify_watchdog_us(void);
