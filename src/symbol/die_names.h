/* The qualified names of functions in DWARF. Zero it, set `namer`, and use it. */
#pragma once

#include "base/map.h"
#include "symbol/dwarf_view.h"
#include "symbol/namer.h"

struct die_names {
	struct namer *namer; /* NULL leaves linkage names as they are */
	struct map known;    /* names, by the address of their entry */
	struct map children; /* of the scopes that were searched, by their address */
	struct map lambdas;  /* the numbers of those in the scopes that were counted */
	struct arena arena;
};

/* The name of a subprogram or an inlined subroutine, or NULL. It lasts as long as `names`. */
const char *die_names_get(struct die_names *names, Dwarf_Die *die);

void die_names_free(struct die_names *names);
