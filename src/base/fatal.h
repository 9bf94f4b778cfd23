/* The way out for what no caller can handle: memory that ran out, or a file that changed in use. */
#pragma once

#include "base/common.h"

/* Sets what gives the terminal back first, or with NULL nothing. It may run in a signal handler. */
void fatal_set_cleanup(void (*cleanup)(void *context), void *context);

/* Prints "sonde: " and both texts, and ends with status 1. Any thread or handler may call it. */
_Noreturn void fatal(const char *subject, const char *predicate);
