/* What this user can record on this machine, found by trying it, and how to get the rest. */
#pragma once

#include "base/buf.h"

/* Appends a line for each topic, and one for each remedy. Records nothing and changes nothing. */
void doctor_examine(struct buf *out);
