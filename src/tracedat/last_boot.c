/*
 * A persistent ring buffer survives a crash, and trace-cmd extracts it in the next boot. Its events
 * then have the addresses of one boot, and the file has the symbols and strings of the other.
 */
#include <inttypes.h>

#include "base/intern.h"
#include "tracedat/header.h"

#define KERNEL "[kernel]" /* in last_boot_info, where modules have no brackets */

struct move {
	uint64_t then, now; /* where some text started; 0 if unknown */
};

/* How far the kernel and each module have moved. */
struct moves {
	struct intern names;
	VEC(struct move) by_name;
	uint64_t kernel_end; /* the last of its symbols, now */
	struct buf moved;    /* the lines of a table, as they were then */
};

typedef void line_fn(struct moves *moves, const char *line);

static void each_line(struct bytes text, line_fn *take, struct moves *moves)
{
	struct cursor lines = cursor_over(text, false);
	SCOPED_BUF copy = {0};

	for (struct bytes line; cursor_line(&lines, &line); copy.size = 0) {
		buf_put_bytes(&copy, line);
		take(moves, buf_string(&copy));
	}
}

static struct move *move_of(struct moves *moves, const char *name, size_t length)
{
	uint32_t id = intern_add(&moves->names, name, length);

	return vec_slot(&moves->by_name, id);
}

static struct move *kernel_move(struct moves *moves)
{
	return move_of(moves, KERNEL, strlen(KERNEL));
}

/* "ffffffffc0412000\text4" */
static void read_old_start(struct moves *moves, const char *line)
{
	char *rest;
	uint64_t start = strtoull(line, &rest, 16);

	if (*rest == '\t')
		move_of(moves, rest + 1, strlen(rest + 1))->then = start;
}

/* "ext4 1130496 1 - Live 0xffffffffc0a31000" */
static void read_module(struct moves *moves, const char *line)
{
	const char *start = strstr(line, " 0x");

	if (start)
		move_of(moves, line, strcspn(line, " "))->now = strtoull(start, NULL, 16);
}

static void read_kernel_extent(struct moves *moves, const char *line)
{
	uint64_t address = strtoull(line, NULL, 16);

	if (ends_with(line, " _text"))
		kernel_move(moves)->now = address;
	if (!strchr(line, '['))
		moves->kernel_end = MAX(moves->kernel_end, address);
}

static void put_moved(const struct move *move, uint64_t address, const char *prefix,
		      const char *rest, struct buf *out)
{
	if (move->then && move->now && address >= move->now)
		buf_printf(out, "%s%" PRIx64 "%s\n", prefix, address - move->now + move->then,
			   rest);
}

/* "ffffffffc0a31040 t ext4_readdir\t[ext4]". A module's data is placed apart from its text. */
static void move_symbol(struct moves *moves, const char *line)
{
	char *rest;
	uint64_t address = strtoull(line, &rest, 16);
	const char *module = strchr(rest, '[');

	if (!module)
		put_moved(kernel_move(moves), address, "", rest, &moves->moved);
	else if (starts_with(rest, " t ") || starts_with(rest, " T "))
		put_moved(move_of(moves, module + 1, strcspn(module + 1, "]")), address, "", rest,
			  &moves->moved);
}

/* "0xffffffff82a0c1d0 : \"text\"" */
static void move_string(struct moves *moves, const char *line)
{
	char *rest;
	uint64_t address = strtoull(line, &rest, 16);

	if (address <= moves->kernel_end)
		put_moved(kernel_move(moves), address, "0x", rest, &moves->moved);
}

static void replace(struct recording *recording, const char *name, line_fn *move_line,
		    struct moves *moves)
{
	struct buf *moved = &moves->moved;

	moved->size = 0;
	each_line(recording_attachment(recording, name), move_line, moves);
	struct bytes kept =
		bytes_of(arena_copy(&recording->arena, moved->data, moved->size), moved->size);

	vec_push(&recording->attachments, (struct attachment){name, kept});
}

/* The text of an instance's last_boot_info if its events are of an earlier boot, or else NULL. */
static const char *old_starts_of(const struct tracedat_header *header, const char *instance)
{
	size_t length = strlen(instance);

	vec_each(info, &header->last_boot_infos)
		if (starts_with(*info, instance) && (*info)[length] == ':')
			return (*info)[length + 1] == '#' ? NULL
							  : *info + length + 1; /* "# Current" */
	return NULL;
}

void last_boot_apply(const struct tracedat_header *header, struct recording *recording)
{
	const char *old_starts = NULL;
	bool is_mixed = false;

	vec_each(ring, &header->rings) {
		if (ring > header->rings.items && ring->instance == ring[-1].instance)
			continue;
		const char *own =
			old_starts_of(header, header->instances.items[ring->instance].name);

		is_mixed |= !own || (old_starts && own != old_starts && !streq(own, old_starts));
		old_starts = own ? own : old_starts;
	}
	if (!old_starts)
		return;
	struct moves moves = {0};

	/* One table of names cannot serve two boots, and a wrong name is worse than none. */
	if (!is_mixed)
		each_line(bytes_of_string(old_starts), read_old_start, &moves);
	each_line(header->modules, read_module, &moves);
	each_line(recording_attachment(recording, ATTACHMENT_KALLSYMS), read_kernel_extent, &moves);
	replace(recording, ATTACHMENT_KALLSYMS, move_symbol, &moves);
	replace(recording, ATTACHMENT_PRINTK_FORMATS, move_string, &moves);
	recording_add_fact(
		recording, "boot", "%s",
		is_mixed
			? "several, so kernel addresses have no names; extract one instance at a time"
			: "the one before the file was made");
	intern_free(&moves.names);
	vec_free(&moves.by_name);
	buf_free(&moves.moved);
}
