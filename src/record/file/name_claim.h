/*
 * A recorder's claim to a name in a folder, whether or not a file has that name just now. It leaves
 * nothing in the folder, and ends with the process however that ends.
 */
#pragma once

#include "base/error.h"

/*
 * Claims PATH and PATH.old for as long as `*fd` is open. False if another recorder has either.
 * `*fd` may be -1 all the same, where the folder cannot be read or locked.
 */
bool name_claim(const char *path, int *fd, struct error *err);
