#include "record/host/folder.h"

#include <dirent.h>

#include "base/file.h"

static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

void folder_names(const char *path, string_list *names)
{
	struct dirent **entries = NULL;
	int count = scandir(path, &entries, is_visible, versionsort);

	for (int i = 0; i < count; i++) {
		vec_push(names, xstrdup(entries[i]->d_name));
		free(entries[i]);
	}
	free(entries);
}

void folder_numbers(const char *path, number_list *numbers)
{
	DIR *folder = opendir(path);
	uint64_t number;

	if (!folder)
		return;
	for (const struct dirent *entry; (entry = readdir(folder));)
		if (parse_u64(entry->d_name, &number))
			vec_push(numbers, (uint32_t)number);
	closedir(folder);
}

void file_lines(const char *path, string_list *lines)
{
	SCOPED_BUF text = {0};
	struct error ignored;

	file_read(path, &text, &ignored);
	string_list_split(lines, buf_string(&text), "\n");
}
