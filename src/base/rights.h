/*
 * Opens a path that another user chose with no more right than that user has. Only a privileged
 * process can take on another's rights; any other has just its own.
 */
#pragma once

#include "base/vec.h"

struct user {
	uint32_t uid, gid;
};

/* Stands for a user who is not known: it may read only what all may. */
#define USER_ANYONE ((struct user){UINT32_MAX - 1, UINT32_MAX - 1})

typedef VEC(struct user) user_list;

/* Adds the user unless it is there, or is root or ourselves, whose rights limit nothing. */
void user_list_add(user_list *users, struct user user);
void user_list_add_all(user_list *users, const user_list *more);

/*
 * Opens a regular file for reading if each of the users can, or returns -1 with errno set. A
 * relative path is below `folder`, which is not checked. `flags` is 0 or O_NOFOLLOW.
 */
int rights_open(const user_list *users, int folder, const char *path, int flags);

/* With our own rights, but only straight down from `folder`: through no link and no "..". */
int rights_open_below(int folder, const char *path);
