/* The options that a JVM was started with. */
#pragma once

#include "base/buf.h"

/* Appends those of a running process, from its environment too. False if it has ended. */
bool jvm_options_read(int32_t pid, struct buf *options);

/* Whether they tell it to keep frame pointers in the code that it compiles. */
bool jvm_options_keep_frames(struct bytes options);
