/*
 * An image is one build of some code: an ELF file, the vdso, the kernel or a module. The store
 * finds its file when that is first needed, and never takes a file of another build for it.
 *
 * A place in an image is an "offset": a file offset, or a run-time address in the kernel and its
 * modules. Any thread may use any image; only one at a time may add or list images.
 */
#pragma once

#include "base/build_id.h"
#include "base/parse.h"
#include "base/rights.h"

enum image_kind {
	IMAGE_FILE,
	IMAGE_VDSO,
	IMAGE_KERNEL,
	IMAGE_MODULE,
	IMAGE_ANONYMOUS, /* memory without a file: its names, if any, come from a JIT */
};

/* What the recording says about an image. */
struct image_key {
	enum image_kind kind;
	const char *path; /* as recorded, such as "/bin/ls", "[vdso]" or "[kernel.kallsyms]" */
	struct build_id build_id;
	uint64_t device, inode, inode_generation; /* as in struct mmap_event */

	/* For the kernel: where `anchor_symbol`, such as "_text", was. For a module: its start. */
	const char *anchor_symbol;
	uint64_t anchor_address;
};

struct image {
	uint32_t id;          /* dense, from 0, over all the stores that share */
	struct image_key key; /* its strings belong to the store */
	const char *name;     /* short, for a column: "libc.so.6", "[ext4]" */
	struct image_state *state;
};

static inline bool image_is_dynamic_linker(const struct image *image)
{
	return MATCHES_ANY(starts_with, image->name, "ld-", "ld64.", "ld.so");
}

static inline bool image_is_libc(const struct image *image)
{
	return MATCHES_ANY(starts_with, image->name, "libc.so", "libc-", "libpthread", "ld-musl");
}

/* Where to look. Strings and bytes must outlive the store; any may be NULL or empty. */
struct image_search {
	const char *symfs, *kallsyms_path, *vmlinux_path;

	/* From the recording. */
	const char *recording_path, *os_release, *hostname;
	uint16_t elf_machine;
	struct bytes kallsyms, vdso, boot_id;
	bool by_sonde;
	bool names_come_late; /* they are not all added before the first image, as from a pipe */
	bool ids_read_after_exit; /* perf ran a command, so its mounts were gone by then */

	bool is_live; /* the events are happening now, on this machine */
};

struct image_store *image_store_new(const struct image_search *search);
struct image_store *image_store_new_like(const struct image_store *other); /* empty */
void image_store_free(struct image_store *store);

/*
 * Lets an empty store use the images of `first`, and of the others that share with it, where the
 * code is the same. Free such stores in reverse order.
 */
void image_store_share(struct image_store *store, struct image_store *first);

/* Frees the names that no image needs. Call it when the last image has been asked for. */
void image_store_trim(struct image_store *store);

/* Gives back the pages of the files, most of which only unwinding needs. They stay readable. */
void image_store_rest(struct image_store *store);

/* The one image for this key. It opens no file. */
struct image *image_store_get(struct image_store *store, const struct image_key *key);

/* The same image in this store. It takes the other's file, which may have no path any more. */
struct image *image_store_take(struct image_store *store, struct image *other);

uint32_t image_store_count(const struct image_store *store);

/* Starts to load the kernel's symbols beside other work. */
void image_prefetch_kernel(struct image *kernel);

/* Whether the recording is of the kernel build that runs here now. */
bool image_is_running_kernel(struct image *kernel);

/*
 * A recorder's way in: gives the image its file, opened while it was mapped. Takes `fd`. False if
 * that is no ELF file of this build, or the image has its file already.
 */
bool image_adopt_file(struct image *image, int fd);

/* As image_file(), but NULL rather than a search. */
struct elf_file *image_file_at_hand(struct image *image);

struct program_keeper;

/*
 * A recorder's description of the image's file; without one, at most that it was missed. With a
 * `keeper` the file is also copied to the user's cache, where that finds it after a rebuild.
 * Once that is made the image reads the copy, which a rewrite of the original cannot disturb.
 */
struct fingerprint image_take_fingerprint(struct image *image, struct program_keeper *keeper);

/* What the recording says of a file's contents. A file that differs from it is not used. */
void image_store_add_fingerprint(struct image_store *store, const char *path,
				 const struct build_id *build_id,
				 const struct fingerprint *fingerprint);

/*
 * A name that the recording carries, which wins over any file's. An empty name gives the bounds
 * of a stripped function, or with size 1 says that they are unknown.
 */
void image_store_add_symbol(struct image_store *store, const char *path,
			    const struct build_id *build_id, uint64_t start, uint64_t size,
			    const char *name);

/* The recorded build id, or else that of the file that was found. */
const struct build_id *image_build_id(struct image *image);

/* Its build id, made to differ between the twins that the recording tells apart. */
struct build_id image_contents_id(struct image *image);

/* What tells it from such a twin; 0 if the recording has no fingerprint. */
uint64_t image_recorded_code_hash(struct image *image);

/* The tag (object/file_stamp.h) for the image's mappings, when they are given a build id. */
uint32_t image_tag(const struct image *image);

/* What the image's names are carried under: `id` with the tag, or without an id the stamp. */
struct build_id image_names_id(const struct image *image, const struct build_id *id);

/* NULL if the image's file is at hand. Otherwise why not, such as "is another build". */
const char *image_problem(struct image *image);

bool image_is_live(const struct image *image);

/*
 * Whether all that was read from the image's files so far is theirs. Only a live image can say no:
 * its files then read as zeroes.
 */
bool image_is_intact(struct image *image);

/* Notes that the system refused what reading the image takes, for the reason in errno. */
void image_note_failure(struct image *image);

/* Adds a sentence, unless `notes` has it, for each failure that may have cost the store a file. */
void image_store_describe_troubles(struct image_store *store, string_list *notes);

/* The image's file and its separate debug file (object/elf_file.h), or NULL. The store's own. */
struct elf_file *image_file(struct image *image);
struct elf_file *image_debug_file(struct image *image);

/*
 * A file that the image's debug information names, such as a .dwo: of build `id`, unless that is
 * empty. The caller closes it.
 */
struct elf_file *image_open_companion(struct image *image, const char *path,
				      const struct build_id *id);

/* The link-time address of `offset` in those files. False if there are none. */
bool image_address_of(struct image *image, uint64_t offset, uint64_t *address);

/* The image's code from `offset` to the end of its segment; empty if it cannot be had. */
struct bytes image_code(struct image *image, uint64_t offset);

/* What a layer above works out from the image's code. It is made once, and freed with the image. */
void *image_analysis(struct image *image, void *(*make)(struct image *image),
		     void (*release)(void *analysis));

struct image_symbol {
	const char *name;     /* as the symbol table has it; lasts as long as the store */
	uint64_t start, size; /* in offsets */
};

/* The function that holds `offset`. */
bool image_find_symbol(struct image *image, uint64_t offset, struct image_symbol *symbol);

/* The stripped function that holds `offset`, if the recording carries its bounds. */
bool image_find_carried_bounds(struct image *image, uint64_t offset, struct image_symbol *bounds);

/* Calls `visit` with the name of each function of a program or library. */
void image_each_name(struct image *image, void (*visit)(void *context, const char *name),
		     void *context);

/* For %pS: any symbol of the kernel or a module, data too. `*module` is NULL outside modules. */
bool image_find_kernel_symbol(struct image *kernel, uint64_t address, struct image_symbol *symbol,
			      const char **module);

/* Runtimes whose way of generating code is known. Of several in a process, the last one counts. */
enum runtime { RUNTIME_OTHER, RUNTIME_PYTHON, RUNTIME_V8, RUNTIME_HOTSPOT };

/* By the short name of a program or library. */
enum runtime runtime_of_image(const char *name);

/* All the names of one address, of which image_find_symbol() gives only the usual one. */
struct alias {
	const char *name; /* lasts as long as the store */
	bool is_weak, is_static;
};

typedef VEC(struct alias) alias_list;

/* Whether the file's linker may have given different functions one address. */
enum folding {
	FOLDING_NONE,
	FOLDING_BY_LINKER,
	FOLDING_BY_GOLD,
	FOLDING_RECORDED, /* the recording says so, and each name is another function's */
};

/* Appends the names at the start of a function. Unless they are recorded, its own comes first. */
enum folding image_list_aliases(struct image *image, const struct image_symbol *symbol,
				alias_list *aliases);

/* The run-time address at which the text of the kernel or a module starts; 0 if unknown. */
uint64_t kernel_text_start(struct image *image);

/*
 * The static variable that holds the address. `image` is the kernel, or the module that is mapped
 * there. A function or the mark of a section is no answer, however near.
 */
bool kernel_variable_find(struct image *image, uint64_t address, struct image_symbol *variable);

/* The first byte of what a recorder learnt from an image's code: see docs/file-format.md. */
enum fact_kind {
	FACT_FOLDED_NAME = 1, /* at a function's start */
	FACT_TAIL_CALLS = 2,  /* at a return address */
	FACT_ADA_UNIT = 3,    /* at offset 0 */
};

struct image_fact {
	struct bytes data;
	const struct image_fact *earlier; /* at the same offset */
};

void image_store_add_fact(struct image_store *store, const char *path,
			  const struct build_id *build_id, uint64_t offset, struct bytes data);

/* The latest fact at `offset`, or NULL. It lasts as long as the store. */
const struct image_fact *image_find_facts(struct image *image, uint64_t offset);

/* Whether the recorder wrote the facts of the frames that it saw, so that none means none. */
static inline bool image_has_all_facts(struct image *image)
{
	return image_recorded_code_hash(image); /* recorders began to write both together */
}

/* A quick test for "no", so far. */
bool image_may_have_facts(const struct image *image, uint64_t offset);

/* Who may have chosen the paths in an image's debug information. */

/* The owner of a process that ran the image. */
void image_note_runner(struct image *image, struct user user);

/* The owner of a recording that tells of it. */
void image_note_recorders(struct image *image, const user_list *users);

/* Adds the owner of its file. A copy in a cache does not tell, so for that it adds those above. */
void image_list_authors(struct image *image, user_list *users);

/* Adds all of them, and the owner of its debug file. */
void image_list_users(struct image *image, user_list *users);
