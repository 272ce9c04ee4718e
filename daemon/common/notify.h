/* systemd's notification protocol. libsystemd implements it too, but is not available as a static library. */
#pragma once

#include <stdint.h>

/* Sends lines such as "READY=1" to the service manager, if there is one. */
void notify_send(const char *state);

/* The interval within which the service manager expects "WATCHDOG=1"; 0 if there is no watchdog. */
uint64_t notify_watchdog_us(void);
