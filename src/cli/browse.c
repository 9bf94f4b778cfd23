#include "cli/browse.h"

#include <unistd.h>

bool browser_is_default(void)
{
	return HAVE_NCURSES && is_capable_terminal(STDOUT_FILENO);
}

void browse(struct reading *reading, struct profile *profile, const struct report_options *text,
	    const struct annotate_options *annotate)
{
	size_t others = reading->paths.count - 1;
	SCOPED_FREE char *title =
		xasprintf(others ? "%s and %zu more" : "%s",
			  session_stream(reading->session, 0)->recording->path, others);
	struct tui_options options = {
		.title = title,
		.children = text->children,
		.relative = text->relative,
		.hide_unresolved = text->hide_unresolved,
		.show_samples = text->show_samples,
		.show_period = text->show_period,
		.has_colour = reading->out.has_colour,
		.percent_limit = text->percent_limit,
		.max_stack = text->max_stack,
		.annotate = *annotate,
	};

	options.annotate.sources.symfs = reading->options.symfs;
	session_name_all(reading->session);
	progress_stop(&reading->progress);
	struct tui *tui = tui_open(&options, &reading->err);

	if (!tui) {
		reading->failed = true;
		return;
	}
	tui_show(tui, profile, NULL);
	while (tui_interact(tui, true))
		;
	tui_close(tui);
}
