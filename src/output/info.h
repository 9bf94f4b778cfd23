/* `sonde info`: what perf's `report --header-only`, `evlist` and `buildid-list` tell, and more. */
#pragma once

#include "analysis/inventory.h"

enum info_part {
	INFO_HEADER = 1 << 0,
	INFO_EVENTS = 1 << 1,
	INFO_RECORDS = 1 << 2,
	INFO_BUILD_IDS = 1 << 3,
	INFO_ATTRIBUTES = 1 << 4, /* with the events */
};

/* With a single part, its heading is left out, for scripts. */
void info_put_text(struct buf *out, const struct recording *recording,
		   const struct inventory *inventory, unsigned parts);

/* Appends what was read, such as "perf.data · web1 · x86_64", not escaped. */
void info_put_origin(struct buf *out, const struct session *session);

/* The header alone, as comment lines, before anything is counted. */
void info_put_comments(struct buf *out, const struct recording *recording);

/* In the layout of `perf report --stats`, once the recording has been read. */
void info_put_record_counts(struct buf *out, const struct recording *recording);

void info_put_json(struct buf *out, const struct recording *recording,
		   const struct inventory *inventory);
