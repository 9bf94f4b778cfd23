/* `sonde annotate`: the chosen functions as listings, or as a table with a row an instruction. */
#pragma once

#include "output/report/annotate_text.h"
#include "output/table.h"

struct annotate_choice {
	const char *symbol;   /* NULL for all that have enough samples */
	double percent_limit; /* negative for the default */
	struct annotate_options options;
	struct listing_style style;
	enum table_format format;
};

/* Fails if there is nothing to show. Appends to `notes` what a table has no place for. */
bool annotate_print(struct profile *profile, const struct annotate_choice *choice,
		    struct sink *sink, string_list *notes, struct error *err);
