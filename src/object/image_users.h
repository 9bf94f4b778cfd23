/* Who may have chosen the paths in an image's debug information. */
#pragma once

#include "base/rights.h"
#include "object/image.h"

/* The owner of a process that ran the image. */
void image_note_runner(struct image *image, struct user user);

/* The owner of a recording that tells of it. */
void image_note_recorders(struct image *image, const user_list *users);

/* Adds the owner of its file. A copy in a cache does not tell, so for that it adds those above. */
void image_list_authors(struct image *image, user_list *users);

/* Adds all of them, and the owner of its debug file. */
void image_list_users(struct image *image, user_list *users);
