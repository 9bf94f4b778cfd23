#include "object/image_users.h"

#include "object/image_state.h"

/* The runner is listed before this returns, so that no thread opens a file for it with more rights.
 */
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
