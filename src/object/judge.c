/* Whether a file is the recorded one, or a true copy of it. */
#include <zlib.h>

#include "base/file.h"
#include "object/elf_symbols.h"
#include "object/file_stamp.h"
#include "object/hunt.h"
#include "object/origin.h"
#include "object/twins.h"

enum { LARGEST_CHECKSUMMED = 64 << 20 };

const char verdict_of_twin[] = "is another program with the recorded build id";
static const char too_late[] = "was replaced before the recorder could open it";

static bool runs_on(uint16_t kernel_machine, uint16_t machine)
{
	return !kernel_machine || machine == kernel_machine ||
	       (kernel_machine == EM_X86_64 && machine == EM_386) ||
	       (kernel_machine == EM_AARCH64 && machine == EM_ARM) ||
	       (kernel_machine == EM_PPC64 && machine == EM_PPC);
}

const char *judge_by_id(const struct hunt *hunt, struct elf_file *file, int fd)
{
	(void)fd;
	if (hunt->id->size && !build_id_equal(hunt->id, &file->build_id))
		return "is another build than the recorded one";
	return NULL;
}

const char *judge_given(const struct hunt *hunt, struct elf_file *file, int fd)
{
	if (!hunt->id->size && !runs_on(hunt->search->elf_machine, file->machine))
		return "is for another architecture";
	return judge_by_id(hunt, file, fd);
}

static bool is_untouched(const struct hunt *hunt, int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 &&
	       hunt->clues->fingerprint.status == file_status_digest(&status);
}

static const char *judge_contents(const struct hunt *hunt, struct elf_file *file, int fd)
{
	const struct elf_file *program = hunt->program ? hunt->program : file;
	const struct symbol_table *names = hunt->clues->names;
	const char *problem = judge_by_id(hunt, file, fd);

	if (problem || is_untouched(hunt, fd) ||
	    !(twins_differ(&hunt->clues->fingerprint, file) ||
	      (names && twins_differ_in_names(names, file, program))))
		return problem;
	return hunt->id->size ? verdict_of_twin : "is another build than the recorded one";
}

static bool is_at_recorded_path(const struct hunt *hunt, const struct elf_file *file)
{
	return !hunt->in_symfs && file->path && starts_with(hunt->key->path, file->path);
}

static bool is_recorded_inode(const struct hunt *hunt, int fd)
{
	return hunt->key->inode && origin_is_recorded_inode(hunt->key, fd) &&
	       !origin_was_rewritten(hunt->search, hunt->key, fd);
}

/* Whether perf kept another program of this path and build id when it recorded. */
static bool differs_from_perfs_copy(const struct hunt *hunt, struct elf_file *file)
{
	SCOPED_FREE char *path = locate_in_perf_cache(hunt->id, hunt->key->path, "elf");
	SCOPED_FD fd = path ? file_open_regular(path) : -1;
	struct elf_file *copy = fd < 0 ? NULL : elf_file_from_fd(fd, NULL);
	struct fingerprint known = copy ? twins_fingerprint(copy, NULL) : (struct fingerprint){0};

	elf_file_close(copy);
	return twins_differ(&known, file);
}

static bool is_surely_what_perf_saw(const struct hunt *hunt, const struct elf_file *file, int fd)
{
	if (hunt->key->inode)
		return is_recorded_inode(hunt, fd);
	return is_at_recorded_path(hunt, file) && origin_is_this_host(hunt->search) &&
	       origin_age(hunt->search, file->path) == ORIGIN_IS_OLDER;
}

/* For a file with the recorded build id, where no fingerprint settles it. */
static const char *judge_origin(const struct hunt *hunt, struct elf_file *file, int fd)
{
	uint32_t tag = origin_tag(hunt->key);
	bool is_at_path = is_at_recorded_path(hunt, file);
	struct stat status;

	if (hunt->clues->fingerprint.code || hunt->in_symfs)
		return NULL;

	/* Once the file at the path has put the id in doubt, no cache can vouch for it. */
	if (hunt->problem == too_late)
		return too_late;
	if (is_at_path &&
	    (tag == FILE_TAG_TOO_LATE || hunt->clues->was_missed || (tag && hunt->search->is_live)))
		return fstat(fd, &status) || !origin_is_tagged_file(hunt->key, &status) ? too_late
											: NULL;
	if (hunt->search->by_sonde || hunt->search->is_live ||
	    is_surely_what_perf_saw(hunt, file, fd))
		return NULL;
	if (hunt->problem == verdict_of_twin || (is_at_path && differs_from_perfs_copy(hunt, file)))
		return verdict_of_twin;
	return twins_are_certain(file)
		       ? "may not be the file that ran, as Bazel gives all Go programs this build id"
		       : NULL;
}

const char *judge_program(const struct hunt *hunt, struct elf_file *file, int fd)
{
	const char *problem = judge_given(hunt, file, fd);

	if (problem)
		return problem;
	if (hunt->key->kind == IMAGE_FILE && file->lacks_code)
		return "holds only debug information";
	if (hunt->id->size && hunt->key->kind == IMAGE_FILE) {
		problem = judge_contents(hunt, file, fd);
		return problem ? problem : judge_origin(hunt, file, fd);
	}
	if (hunt->id->size || hunt->in_symfs || is_recorded_inode(hunt, fd))
		return judge_contents(hunt, file, fd);
	if (!origin_is_this_host(hunt->search))
		return "was recorded on another host without a build id";
	return hunt->key->inode ? "was replaced after it was recorded without a build id" : NULL;
}

const char *judge_debug_file_alone(const struct hunt *hunt, struct elf_file *file, int fd)
{
	if (!file->lacks_code)
		return judge_program(hunt, file, fd);
	if (!elf_file_restore_offsets(file))
		return "holds only debug information";
	const char *problem = judge_contents(hunt, file, fd);

	return problem ? problem : judge_origin(hunt, file, fd);
}

/* Packagers and symbol stores run dwz or compress, and leave the program's checksum as it was. */
static bool may_be_repacked(struct elf_file *file)
{
	const struct elf_section *info = elf_file_section(file, ".debug_info");

	return elf_file_section(file, ".gnu_debugaltlink") ||
	       (info && elf_section_packing(file, info).codec != CODEC_NONE);
}

/* With a build id the checksum is a second opinion, worth its time only where twins may be. */
static bool has_other_checksum(const struct hunt *hunt, struct elf_file *file)
{
	if (hunt->id->size &&
	    (!hunt->has_debuglink || !file->lacks_code || hunt->clues->fingerprint.debug ||
	     file->bytes.size > LARGEST_CHECKSUMMED || !file->path ||
	     strstr(file->path, DEBUG_FOLDER "/") ||
	     (may_be_repacked(file) && !twins_are_certain(hunt->program))))
		return false;
	return crc32_z(0, file->bytes.data, file->bytes.size) != hunt->debuglink_crc;
}

const char *judge_debug_file(const struct hunt *hunt, struct elf_file *file, int fd)
{
	bool adds_symbols = elf_symtab_of(file, SHT_SYMTAB).count >
			    elf_symtab_of(hunt->program, SHT_SYMTAB).count;

	if (!adds_symbols && !elf_file_section(file, ".debug_info") &&
	    !elf_file_section(file, ".debug_line") && !elf_file_section(file, ".debug_frame"))
		return "adds nothing";
	const char *problem = judge_contents(hunt, file, fd);

	if (problem)
		return problem;
	if (has_other_checksum(hunt, file))
		return hunt->id->size ? verdict_of_twin : "has another checksum";
	if (hunt->key->kind != IMAGE_FILE)
		return NULL;
	struct fingerprint own =
		file->lacks_code ? (struct fingerprint){.layout = twins_layout(hunt->program)}
				 : twins_fingerprint(hunt->program, NULL);

	return twins_differ(&own, file) ? verdict_of_twin : NULL;
}
