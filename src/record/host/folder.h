/* Lists from /proc and /sys: names in a folder, lines of a file. What cannot be read is empty. */
#pragma once

#include "base/parse.h"

/* Appends the names that do not start with a dot, sorted. */
void folder_names(const char *path, string_list *names);

/* Appends the names that are numbers, in the folder's order: tasks come oldest first. */
void folder_numbers(const char *path, number_list *numbers);

/* Appends the lines that are not empty. */
void file_lines(const char *path, string_list *lines);
