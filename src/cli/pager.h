/* The user's pager, between our output and the terminal. All zeroes is none. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct pager {
	pid_t pid;
	int fd; /* write here */
};

/* Starts $PAGER, or else less. False if the user wants none, or has none. */
bool pager_start(struct pager *pager);

/* Ends its input, and waits until the user leaves it. */
void pager_finish(struct pager *pager);

/* As the user wrote it after --color. */
enum colour_choice { COLOUR_AUTO, COLOUR_ALWAYS, COLOUR_NEVER };

/* Fits OPT_CALLBACK. */
bool colour_choice_parse(void *choice, const char *text, struct error *err);

/* Whether standard output should have colour: by the choice, NO_COLOR and the terminal. */
bool colour_choice_applies(enum colour_choice choice);

/* Whether `fd` is a terminal that can do more than print lines. */
bool is_capable_terminal(int fd);

/* Whether to open the browser when the user asked for neither it nor text. */
bool browser_is_default(void);
