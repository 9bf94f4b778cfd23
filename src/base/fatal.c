#include "base/fatal.h"

#include <stdatomic.h>
#include <unistd.h>

#include "base/file.h"

static struct {
	void (*run)(void *context);
	void *context;
} last_cleanup;

void fatal_set_cleanup(void (*cleanup)(void *context), void *context)
{
	last_cleanup.context = context;
	last_cleanup.run = cleanup;
}

_Noreturn void fatal(const char *subject, const char *predicate)
{
	static atomic_int speaker;
	const char *words[] = {"sonde: ", subject, " ", predicate, "\n"};
	int first = 0;

	if (atomic_compare_exchange_strong(&speaker, &first, gettid()) && last_cleanup.run)
		last_cleanup.run(last_cleanup.context);
	while (first && first != gettid())
		pause();
	for (size_t i = 0; i < COUNT_OF(words); i++)
		file_write_all(STDERR_FILENO, words[i], strlen(words[i]));
	_exit(1);
}
