#include "object/image_users.h"

#include "object/image_state.h"

void image_note_runner(struct image *image, struct user user)
{
	LOCKED_STATE state = image_lock(image);

	state->knows_runner = true;
	user_list_add(&state->users, user);
}

void image_note_recorders(struct image *image, const user_list *users)
{
	LOCKED_STATE state = image_lock(image);

	user_list_add_all(&state->users, users);
}

void image_list_users(struct image *image, user_list *users)
{
	LOCKED_STATE state = image_lock(image);
	const struct elf_file *files[] = {image_file(image), image_debug_file(image)};

	user_list_add_all(users, &state->users);
	for (size_t i = 0; i < COUNT_OF(files); i++)
		if (files[i])
			user_list_add(users, files[i]->owner);
	/* A copy in our cache is ours, whoever made the program. */
	if (image->key.kind == IMAGE_FILE && !state->knows_runner && files[0] &&
	    files[0]->is_kept_copy)
		user_list_add(users, USER_ANYONE);
}
