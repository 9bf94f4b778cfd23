/* An image's files, whose rights they are opened with, and its places in them. */
#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "object/elf_symbols.h"
#include "object/file_stamp.h"
#include "object/image_state.h"
#include "object/kept_programs.h"
#include "object/locate.h"
#include "object/origin.h"
#include "object/twins.h"

/* Returns NULL, or why the file's addresses cannot be matched with the recording's. */
static const char *find_load_bias(struct image *image, const struct elf_file *file)
{
	const struct image_key *key = &image->key;
	uint64_t linked;

	if (key->kind == IMAGE_MODULE) {
		image->state->load_bias = key->anchor_address - MODULE_LINK_START;
		return key->anchor_address ? NULL : "was recorded without its load address";
	}
	if (key->kind != IMAGE_KERNEL)
		return NULL;
	struct elf_symtab symtab = elf_symtab_of(file, SHT_SYMTAB);
	const char *anchor = key->anchor_symbol ? key->anchor_symbol : "_text";
	uint64_t loaded = key->anchor_address;

	if (!elf_symtab_find(&symtab, anchor, &linked))
		return "has a vmlinux without symbols";
	if (!loaded && !kernel_find_address(image->state->kernel, anchor, &loaded))
		return "was recorded without its load address";
	image->state->load_bias = loaded - linked;
	return NULL;
}

/* The clues for one search, with their own copy of the names, as the store's lock is not held. */
struct errand {
	struct clues clues;
	struct image_store *store;
	struct symbol_table names;
	user_list authors;
};

static struct clues *begin_errand(struct errand *errand, struct image *image)
{
	struct image_store *store = errand->store = image->state->store;

	errand->clues =
		(struct clues){&store->search, .fingerprint = image_carried_fingerprint(image)};
	errand->clues.was_missed = errand->clues.fingerprint.code == FINGERPRINT_MISSED;
	if (errand->clues.was_missed)
		errand->clues.fingerprint.code = 0;
	if (!store->search.by_sonde || errand->clues.fingerprint.code ||
	    image->key.kind != IMAGE_FILE)
		return &errand->clues;
	pthread_mutex_lock(&store->lock);
	const struct symbol_table *names = image_carried_names(image, CARRIED_NAMES);

	for (size_t i = 0; names && i < names->symbols.count; i++)
		vec_push(&errand->names.symbols, names->symbols.items[i]);
	pthread_mutex_unlock(&store->lock);
	errand->clues.names = errand->names.symbols.count ? &errand->names : NULL;
	return &errand->clues;
}

static void end_errand(struct errand *errand)
{
	vec_each(trouble, &errand->clues.troubles)
		image_store_add_trouble(errand->store, *trouble);
	vec_free(&errand->clues.troubles);
	symbol_table_free(&errand->names);
	vec_free(&errand->authors);
}

#define SCOPED_ERRAND SCOPED(end_errand) struct errand

static void seek_file(struct image *image)
{
	struct image_state *state = image->state;
	SCOPED_ERRAND errand = {0};
	struct elf_file *file =
		locate_image(begin_errand(&errand, image), &image->key, &state->problem);

	if (file)
		state->problem = find_load_bias(image, file);
	if (state->problem)
		elf_file_close(file);
	else
		state->file = file;
}

struct elf_file *image_file(struct image *image)
{
	if (image->key.kind != IMAGE_ANONYMOUS)
		ONCE(&image->state->sought_file, seek_file(image));
	return image->state->file;
}

static void seek_debug_file(struct image *image, struct elf_file *file)
{
	SCOPED_ERRAND errand = {0};

	if (elf_file_section(file, ".debug_info"))
		return;
	image_list_authors(image, &errand.authors);
	image->state->debug_file =
		locate_debug_file(begin_errand(&errand, image), &errand.authors, &image->key, file);
}

struct elf_file *image_debug_file(struct image *image)
{
	struct elf_file *file = image_file(image);

	if (file)
		ONCE(&image->state->sought_debug_file, seek_debug_file(image, file));
	return image->state->debug_file;
}

struct elf_file *image_open_companion(struct image *image, const char *path,
				      const struct build_id *id)
{
	struct image_store *store = image->state->store;
	SCOPED_ERRAND errand = {.clues.search = &store->search, .store = store};

	image_list_authors(image, &errand.authors);
	return locate_companion(&errand.clues, &errand.authors, path, id);
}

void image_note_failure(struct image *image)
{
	image_store_add_trouble(image->state->store,
				xasprintf("%s could not be read (%s)" MAY_BE_MISSING,
					  image->key.path, strerror(errno)));
}

bool image_adopt_file(struct image *image, int fd)
{
	SCOPED_FD owned = fd;
	struct image_state *state = image->state;
	HOLD(&state->sought_file.lock);
	struct elf_file *file = state->file ? NULL : elf_file_from_fd(owned, NULL);
	const struct build_id *id = &image->key.build_id;

	if (!file && !state->file && errno == ENOMEM)
		image_note_failure(image);
	if (!file || (id->size && !build_id_equal(id, &file->build_id))) {
		elf_file_close(file);
		return false;
	}
	state->file = file;
	state->problem = NULL;
	state->sought_file.is_done = true;
	return true;
}

struct elf_file *image_file_at_hand(struct image *image)
{
	return image->state->sought_file.is_done ? image->state->file : NULL;
}

bool image_is_live(const struct image *image)
{
	return image->state->store->search.is_live;
}

bool image_is_intact(struct image *image)
{
	if (!image_is_live(image))
		return true;
	struct image_state *state = image->state;

	if (!state->has_changed &&
	    !(elf_file_is_intact(state->file) && elf_file_is_intact(state->debug_file))) {
		const char *what =
			"was truncated or overwritten while it was recorded" MAY_BE_MISSING;

		state->has_changed = true;
		image_store_add_trouble(state->store, xasprintf("%s %s", image->key.path, what));
	}
	return !state->has_changed;
}

struct fingerprint image_take_fingerprint(struct image *image, struct program_keeper *keeper)
{
	if (image->key.kind != IMAGE_FILE)
		return (struct fingerprint){0};
	struct elf_file *file = image_file(image);
	struct stat status;
	bool exists = stat(image->key.path, &status) == 0;
	bool is_at_path = exists && origin_is_tagged_file(&image->key, &status);
	const struct fingerprint missed = {.code = FINGERPRINT_MISSED};

	if (!file && !(exists && !is_at_path && image->key.build_id.size && image_tag(image)))
		return (struct fingerprint){0};
	if (!file || !image_is_intact(image))
		return missed;
	bool is_trusted = exists && (is_at_path || !image_tag(image)) &&
			  (!status.st_uid || status.st_uid == geteuid());
	uint64_t whole = keeper ? program_keeper_add(keeper, file, is_trusted) : 0;
	struct fingerprint fingerprint = twins_fingerprint(file, image_debug_file(image));

	fingerprint.whole = whole;
	fingerprint.status = is_at_path ? file_status_digest(&status) : 0;
	return image_is_intact(image) ? fingerprint : missed;
}

const struct build_id *image_build_id(struct image *image)
{
	const struct elf_file *file = image->key.build_id.size ? NULL : image_file(image);

	return file ? &file->build_id : &image->key.build_id;
}

bool image_address_of(struct image *image, uint64_t offset, uint64_t *address)
{
	const struct elf_file *file = image_file(image);

	if (!file)
		return false;
	if (!image_is_in_kernel(image))
		return elf_file_address_of(file, offset, address);
	*address = offset - image->state->load_bias;
	return true;
}

struct bytes image_code(struct image *image, uint64_t offset)
{
	uint64_t address;

	if (!image_address_of(image, offset, &address))
		return (struct bytes){0};
	return elf_file_bytes_at(image->state->file, address);
}

void *image_analysis(struct image *image, void *(*make)(struct image *image),
		     void (*release)(void *analysis))
{
	struct image_state *state = image->state;

	ONCE(&state->analysed, (state->analysis = make(image), state->release_analysis = release));
	return state->analysis;
}

/* The runner is listed before this returns, so no thread opens a file for it with more rights. */
void image_note_runner(struct image *image, struct user user)
{
	struct image_state *state = image->state;

	if (state->last_runner == user.uid + UINT64_C(1))
		return;
	HOLD(&state->store->lock);
	user_list_add(&state->users, user);
	state->last_runner = user.uid + UINT64_C(1);
}

void image_note_recorders(struct image *image, const user_list *users)
{
	HOLD(&image->state->store->lock);
	user_list_add_all(&image->state->users, users);
}

void image_list_authors(struct image *image, user_list *users)
{
	const struct image_state *state = image->state;
	const struct elf_file *file = image_file(image);

	if (!file)
		return;
	user_list_add(users, file->owner);
	/* A copy in our cache is ours, whoever made the program. */
	if (image->key.kind != IMAGE_FILE || !file->is_kept_copy)
		return;
	HOLD(&state->store->lock);
	user_list_add_all(users, &state->users);
	if (!state->last_runner)
		user_list_add(users, USER_ANYONE);
}

void image_list_users(struct image *image, user_list *users)
{
	const struct elf_file *debug = image_debug_file(image);

	image_list_authors(image, users);
	if (debug)
		user_list_add(users, debug->owner);
	HOLD(&image->state->store->lock);
	user_list_add_all(users, &image->state->users);
}
