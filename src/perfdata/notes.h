/* Reads sonde's notes. */
#pragma once

#include "perfdata/state.h"

/* Whether a record of type 65 is a note. */
bool note_recognize(struct bytes record);

/* Takes one piece of a note, and acts on the note once it is whole. Damage fails the cursor. */
void note_read(struct reader *reader, struct cursor *body);

/* Whether any record is a note that takes its place among the events, and if so when. */
bool note_is_timed(struct bytes record, bool big_endian, uint64_t *time);

void note_decode_code_symbol(struct cursor *body, struct event *event);
