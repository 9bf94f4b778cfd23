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

void image_list_authors(struct image *image, user_list *users)
{
	LOCKED_STATE state = image_lock(image);
	const struct elf_file *file = image_file(image);

	if (!file)
		return;
	user_list_add(users, file->owner);
	/* A copy in our cache is ours, whoever made the program. */
	if (image->key.kind != IMAGE_FILE || !file->is_kept_copy)
		return;
	user_list_add_all(users, &state->users);
	if (!state->knows_runner)
		user_list_add(users, USER_ANYONE);
}

void image_list_users(struct image *image, user_list *users)
{
	LOCKED_STATE state = image_lock(image);
	const struct elf_file *debug = image_debug_file(image);

	user_list_add_all(users, &state->users);
	image_list_authors(image, users);
	if (debug)
		user_list_add(users, debug->owner);
}
