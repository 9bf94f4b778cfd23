/* What the files that implement object/image.h share. Nobody else includes this. */
#pragma once

#include "base/intern.h"
#include "base/map.h"
#include "base/shared_map.h"
#include "object/elf_file.h"
#include "object/image.h"
#include "object/kernel.h"
#include "object/symbol_table.h"

enum carried_kind {
	CARRIED_NAMES,
	CARRIED_BOUNDS, /* of functions without a name */
	CARRIED_KIND_COUNT,
};

/* What the recording carries for one path and build. */
struct carried_names {
	struct symbol_table tables[CARRIED_KIND_COUNT];
	bool is_sorted[CARRIED_KIND_COUNT];
	struct fingerprint fingerprint;
	struct map facts; /* from an offset to its latest struct image_fact */
};

struct image_store {
	struct image_search search;
	struct intern keys;
	VEC(struct image *) images; /* by the id of their key; some may be an earlier store's */
	VEC(struct image *) own;
	struct arena arena;

	bool shares;
	uint64_t machine_digest;   /* 0 until needed */
	struct image_store *first; /* of those that share, which keeps the following for them all */
	pthread_mutex_t getting;   /* an image of any of them */
	uint32_t next_id;
	struct intern shared_keys;
	VEC(struct image *) shared;

	struct shared_map fact_offsets; /* of all images */
	_Atomic(struct kernel *) last_kernel;

	pthread_mutex_t lock; /* for what follows, and the images' users */
	struct intern carried_keys;
	VEC(struct carried_names) carried;
	string_list troubles;
};

struct image_state {
	struct image_store *store;
	struct kernel *kernel; /* of IMAGE_KERNEL */

	/* What follows is made on first use, and then read without a lock. */
	struct once sought_file, sought_debug_file, read_symbols, read_stubs, judged_folding;
	atomic_bool has_changed; /* a live image's file, under it */

	_Atomic(struct elf_file *) file, debug_file;
	struct elf_file *mini_debug_file;
	const char *problem;
	uint64_t load_bias; /* in the kernel and modules: offset - load_bias = link-time address */

	struct symbol_table symbols, stubs;
	enum folding folding;

	struct once analysed;
	void *analysis, (*release_analysis)(void *analysis);

	struct once prefetched, placed_module;
	struct module_place module_place;

	user_list users;               /* see image_list_users() */
	_Atomic(uint64_t) last_runner; /* a uid + 1 */
};

static inline bool image_is_in_kernel(const struct image *image)
{
	return image->key.kind == IMAGE_KERNEL || image->key.kind == IMAGE_MODULE;
}

static inline void put_identity(struct buf *out, const char *path, const struct build_id *id)
{
	buf_put(out, id->bytes, sizeof(id->bytes));
	buf_put(out, path, strlen(path) + 1);
}

/* For a key that is new to the store: an image of its own, and one that may be another's. */
struct image *image_new(struct image_store *store, const struct image_key *key);
struct image *image_share(struct image_store *store, const struct image_key *key);

/* For these, hold the store's lock. The results last until a slot is added. */
struct carried_names *carried_slot(struct image_store *store, const char *path,
				   const struct build_id *build_id);
struct carried_names *carried_find(struct image_store *store, const struct image_key *key);
const struct symbol_table *carried_table(struct carried_names *names, enum carried_kind kind);
void carried_add_symbol(struct carried_names *names, uint64_t start, uint64_t size,
			const char *name);
void carried_add_fact(struct carried_names *names, uint64_t offset, struct bytes data);
void carried_free(struct carried_names *names);

/* What the recording carries for the image, sorted, or NULL. Hold the store's lock. */
const struct symbol_table *image_carried_names(struct image *image, enum carried_kind kind);

/* The same for its facts. */
const struct map *image_carried_facts(struct image *image);

/* Fills `symbols`, once. The image must have a file. */
void image_read_symbols(struct image *image);

/* The names that image_list_aliases() adds to the usual ones. Hold the store's lock. */
void image_each_alias_name(struct image *image, void (*visit)(void *context, const char *name),
			   void *context);

/* The recording's; all zeroes if it has none. */
struct fingerprint image_carried_fingerprint(struct image *image);

/* Takes the sentence. */
void image_store_add_trouble(struct image_store *store, char *trouble);
