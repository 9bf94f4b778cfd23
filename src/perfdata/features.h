/* Feature sections, from a file's end, a pipe's records or sonde's early copies. */
#pragma once

#include "perfdata/state.h"

/*
 * The first of each id counts; build ids add up. Until the reader is open a feature only waits,
 * since a pipe may describe its events before it lists them.
 */
void features_store(struct reader *reader, uint64_t id, struct bytes data);

/* Puts what the waiting features say into the recording. One that makes no sense is dropped. */
void features_apply(struct reader *reader);

void features_add_damage(struct reader *reader, enum feature id);
