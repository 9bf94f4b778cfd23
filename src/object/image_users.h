/* Who may have chosen the paths in an image's debug information. */
#pragma once

#include "base/rights.h"
#include "object/image.h"

/* The owner of a process that ran the image. */
void image_note_runner(struct image *image, struct user user);

/* The owner of a recording that tells of it. */
void image_note_recorders(struct image *image, const user_list *users);

/* Adds those, and the owners of its files. */
void image_list_users(struct image *image, user_list *users);
