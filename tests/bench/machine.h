/* Describes the host, so that figures are never quoted without it. */
#pragma once

/* Prints a Markdown list: processor, memory, kernel, system, versions and load. */
void machine_print(void);
