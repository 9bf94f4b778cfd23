/* Reads sonde's notes. */
#pragma once

#include "perfdata/note_format.h"
#include "perfdata/state.h"

/* Whether a record of type 65 is a note. */
bool note_recognize(struct bytes record);

/* Takes one piece of a note, and acts on the note once it is whole. Damage fails the cursor. */
void note_read(struct reader *reader, struct cursor *body);

/* If any record is a note that takes its place among the events, its kind and time; or else 0. */
enum note_kind note_timed_kind(struct bytes record, bool big_endian, uint64_t *time);

void note_decode_timed(struct cursor *body, struct event *event);

/* Adds the names that opening the file has only checked. */
void note_read_put_off(struct reader *reader);
