/* A process that runs CPython, as each part of the provider reads it. */
#pragma once

#include "language/cpython/build.h"
#include "language/cpython/view.h"
#include "language/provider.h"

struct cpython_process {
	const struct cpython_build *build;
	const struct cpython_layout *layout; /* the build's */
	struct language_process *host;
	struct view view;
};

/* Where something of the build's file lies in the process. */
static inline uint64_t cpython_address(const struct cpython_process *process, uint64_t linked)
{
	return linked + process->host->bias;
}

/* The pointer at `offset` of a struct; 0 if either is NULL or it cannot be read. */
static inline uint64_t cpython_field(struct cpython_process *process, uint64_t of, uint64_t offset)
{
	return of ? view_word(&process->view, of + offset) : 0;
}
