#include "perfdata/directory.h"

#include <unistd.h>

#include "base/file.h"

/* The files data.0, data.1 and so on hold bare records. */
static bool add_thread_files(struct reader *reader, const char *folder, struct error *err)
{
	enum { LONGEST_HOLE = 64 };

	for (size_t number = 0, expected = 0; number <= expected + LONGEST_HOLE; number++) {
		SCOPED_FREE char *path = xasprintf("%s/data.%zu", folder, number);

		if (access(path, F_OK) != 0)
			continue;
		if (number != expected)
			reader_add_damage(reader, 0, 0, "one of the files data.N is missing");
		expected = number + 1;
		size_t index = reader->parts.count;
		struct part *part = vec_slot(&reader->parts, index);

		if (!input_open(&part->input, reader_keep_string(reader, bytes_of_string(path)),
				err) ||
		    !input_make_whole(&part->input, err))
			return false;
		part->outer = feed_within(part->input.whole, 0, part->input.whole.size);
	}
	return true;
}

static void attach_kallsyms(struct reader *reader, const char *folder)
{
	SCOPED_FREE char *path = xasprintf("%s/kcore_dir/kallsyms", folder);
	SCOPED_FD fd = file_open_regular(path);
	struct bytes text;

	if (fd < 0 || !file_map(fd, &text))
		return;
	struct attachment attachment = {ATTACHMENT_KALLSYMS, reader_keep(reader, text)};

	vec_push(&reader_recording(reader)->attachments, attachment);
	file_unmap(&text);
}

bool directory_add_parts(struct reader *reader, const char *folder, struct error *err)
{
	const char *path = reader->parts.items[0].input.path, *name = path_basename(path);
	bool has_threads = reader->features[FEATURE_DIRECTORY].present;
	SCOPED_FREE char *beside = xasprintf("%.*s.", (int)(name - path), path);

	if (!folder && has_threads && streq(name, "data"))
		folder = beside;
	if (folder) {
		attach_kallsyms(reader, folder);
		if (!add_thread_files(reader, folder, err))
			return false;
	}
	if (has_threads && reader->parts.count == 1)
		reader_add_damage(reader, 0, 0,
				  "the files data.N that hold the samples are not beside this one");
	return true;
}
