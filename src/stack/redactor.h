/*
 * Keeps run-time kernel addresses out of what is made to be shared: any one of them undoes the
 * randomization of the recorded machine's kernel. An address in the text of the kernel or a module
 * becomes an offset there, and any other a number, which is the same wherever that address recurs.
 */
#pragma once

#include "machine/machine.h"

struct redactor *redactor_new(void);
void redactor_free(struct redactor *redactor);

/* Whether the offset of some code, which ran in `mode`, is a run-time kernel address. */
bool is_kernel_code(const struct code *code, enum cpu_mode mode);

/* For such code: its offset from the start of its image's text, or 0 if it lies outside. */
uint64_t redactor_offset(struct redactor *redactor, const struct code *code);

/* For such code: appends a name like "[ext4]+0x1a40", or "[kernel#3]" without an offset. */
void redactor_put_code(struct redactor *redactor, const struct code *code, struct buf *out);

/*
 * Replaces each number in `text` that can be an address of this recording's kernel. `kernel` is
 * NULL while its address is not known yet.
 */
void redactor_rewrite(struct redactor *redactor, const struct recording *recording,
		      struct image *kernel, struct buf *text);
