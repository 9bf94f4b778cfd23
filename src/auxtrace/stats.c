#include "auxtrace/stats.h"

#include <inttypes.h>

#include "base/format.h"

enum { MOST_FILES_NAMED = 3 };

_Static_assert(LOSS_COUNT <= 32, "a fragment has a bit for each loss");

void aux_stats_count_gap(struct loss_total *totals, uint32_t *losses, enum trace_loss loss,
			 uint64_t bytes)
{
	struct loss_total *total = &totals[loss];

	total->fragments += !(*losses >> loss & 1);
	total->gaps++;
	total->bytes += MIN(bytes, ~total->bytes);
	*losses |= 1U << loss;
}

void aux_stats_list_gap(struct aux_stats *stats, struct fragment *fragment,
			const struct event *event)
{
	struct listed_gap listed = {event->gap, event->time, event->cpu};

	listed.gap.detail = arena_strdup(&stats->arena, event->gap.detail);
	vec_push(&fragment->gaps, listed);
}

void aux_stats_count_missing_code(struct aux_stats *stats, struct image *image)
{
	union map_value *index = map_slot(&stats->missing_by_image, (uintptr_t)image);

	if (!index->number) {
		vec_push(&stats->missing_code, (struct missing_code){image, 0});
		index->number = stats->missing_code.count;
	}
	stats->missing_code.items[index->number - 1].count++;
}

void losses_describe(const struct loss_total *totals, uint64_t fragments, string_list *notes)
{
	for (enum trace_loss loss = LOSS_NONE + 1; loss < LOSS_COUNT; loss++) {
		const struct loss_meaning *meaning = loss_meaning(loss);
		const struct loss_total *total = &totals[loss];
		SCOPED_BUF note = {0};

		if (!total->gaps)
			continue;
		buf_printf(&note,
			   "%" PRIu64 " of %" PRIu64 " trace fragment%s: loss is %s (%" PRIu64
			   " gap%s",
			   total->fragments, fragments, plural(fragments),
			   meaning->certain ? "certain" : "possible", total->gaps,
			   plural(total->gaps));
		if (total->bytes)
			buf_printf(&note, ", %" PRIu64 " byte%s", total->bytes,
				   plural(total->bytes));
		buf_printf(&note, "): %s", meaning->what);
		if (meaning->remedy)
			buf_printf(&note, "; %s", meaning->remedy);
		vec_push(notes, xstrdup(buf_string(&note)));
	}
}

static int by_count_descending(const void *left, const void *right)
{
	const struct missing_code *a = left, *b = right;

	if (a->count != b->count)
		return COMPARE(b->count, a->count);
	return COMPARE(a->image ? a->image->id : NO_ID, b->image ? b->image->id : NO_ID);
}

static void put_missing_code(struct buf *out, struct image *image)
{
	char id[BUILD_ID_TEXT_SIZE];

	if (!image || image->key.kind == IMAGE_ANONYMOUS) {
		buf_puts(out, image ? "generated code" : "addresses in no recorded mapping");
		return;
	}
	buf_puts(out, image->key.path);
	if (image->key.build_id.size)
		buf_printf(out, " (build id %s)", build_id_text(&image->key.build_id, id));
}

static void describe_missing_code(const struct aux_stats *stats, string_list *notes)
{
	VEC(struct missing_code) sorted = {0};
	SCOPED_BUF note = {0};

	vec_each(missing, &stats->missing_code)
		vec_push(&sorted, *missing);
	vec_sort(&sorted, by_count_descending);
	for (size_t i = 0; i < MIN(sorted.count, MOST_FILES_NAMED); i++) {
		buf_puts(&note, i ? ", " : "the trace needs the code of ");
		put_missing_code(&note, sorted.items[i].image);
	}
	if (sorted.count > MOST_FILES_NAMED)
		buf_printf(&note, " and %zu more", sorted.count - MOST_FILES_NAMED);
	if (sorted.count)
		vec_push(notes, xstrdup(buf_string(&note)));
	vec_free(&sorted);
}

void aux_stats_describe(const struct aux_stats *stats, string_list *notes)
{
	size_t affected = 0, count = stats->fragments.count;

	vec_each(fragment, &stats->fragments)
		affected += fragment->losses != 0;
	if (!affected)
		return;
	vec_push(notes, xasprintf("the hardware trace has gaps in %zu of %zu fragment%s; "
				  "sonde info --aux lists them",
				  affected, count, plural(count)));
	losses_describe(stats->losses, count, notes);
	describe_missing_code(stats, notes);
}

void aux_stats_free(struct aux_stats *stats)
{
	vec_each(fragment, &stats->fragments)
		vec_free(&fragment->gaps);
	vec_free(&stats->fragments);
	vec_free(&stats->missing_code);
	map_free(&stats->missing_by_image);
	arena_free(&stats->arena);
}
