/* What locate.c, which knows the places, shares with judge.c, which takes or refuses a file. */
#pragma once

#include "object/locate.h"

#define DEBUG_FOLDER "/usr/lib/debug"

struct hunt;

/* NULL to take the file, or why not. `fd` is -1 for a file in memory or in sonde's cache. */
typedef const char *judge_fn(const struct hunt *hunt, struct elf_file *file, int fd);

/* One search. Once `found` is set, further tries do nothing. */
struct hunt {
	struct clues *clues;
	const struct image_search *search;
	const struct image_key *key;
	const struct build_id *id;

	judge_fn *judge;
	user_list authors; /* while paths are tried that they may have chosen or made links of */
	bool in_symfs, has_debuglink;
	struct elf_file *program;
	uint32_t debuglink_crc;

	struct elf_file *found;
	const char *problem; /* with the first file that was there */
	struct buf trouble;  /* the first file that was there and is of no use, and why */
};

judge_fn judge_by_id, judge_program, judge_debug_file, judge_debug_file_alone;
judge_fn judge_given; /* for a file that the user named or the recording holds */

extern const char verdict_of_twin[];
