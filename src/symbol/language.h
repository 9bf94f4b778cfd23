/* Tells Ada's and OCaml's names from C's, by their file's other symbols or by the recording. */
#pragma once

#include "base/intern.h"
#include "base/lock.h"
#include "object/image.h"
#include "symbol/demangle.h"

/* All zeroes is not gathered yet. */
struct language_evidence {
	struct once gathered;
	bool has_symbols, has_gnat, has_ocaml;
	struct intern ada_units; /* the outermost packages and procedures, if `has_gnat` */
};

enum language language_of(struct language_evidence *evidence, struct image *image,
			  const char *name);

/* The outermost unit of an Ada name: "geo" of "geo__rings__turn". */
struct bytes ada_unit_of(const char *name);

void language_evidence_free(struct language_evidence *evidence);
