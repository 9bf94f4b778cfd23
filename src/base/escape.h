/*
 * Keeps text from a recording text, wherever it is written. The result is always valid UTF-8: a
 * byte that is not becomes the four characters \xNN, so that distinct names stay distinct.
 */
#pragma once

#include "base/buf.h"

/* For a terminal or a line of text: control characters become \n, \t or \xNN. */
void escape_text(struct buf *out, struct bytes text);

/* Applies escape_text() to what was put since `start`; cheap when there is nothing to do. */
void escape_text_in_place(struct buf *out, size_t start);

/* A JSON string with its quotes. */
void escape_json(struct buf *out, struct bytes text);

/* An RFC 4180 cell. Text that a spreadsheet would run as a formula gets a leading apostrophe. */
void escape_cell(struct buf *out, struct bytes text, char separator);

/* For the content or a quoted attribute of HTML and XML. */
void escape_markup(struct buf *out, struct bytes text);
