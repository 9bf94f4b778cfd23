/* Tells what became of a command that outlived the measurement. */
#pragma once

#include "record/host/workload.h"

/* With `quiet`, only of processes that are left running. */
void command_end_say(const struct workload_end *end, bool quiet);
