#include "cli/record.h"

#include <errno.h>
#include <inttypes.h>

#include "base/format.h"
#include "cli/command.h"
#include "cli/command_end.h"
#include "cli/record_flags.h"
#include "cli/record_parts.h"

enum { HIGHEST_COMPRESSION = 22 };

static bool set_compression(void *level, const char *text, struct error *err)
{
	uint64_t number = 1;

	if (text && (!parse_u64(text, &number) || number > HIGHEST_COMPRESSION))
		return error_usage(err, "the level must be 0 to %d", HIGHEST_COMPRESSION);
	*(int *)level = (int)number;
	return true;
}

static void stay_quiet(const char *format, ...)
{
	(void)format;
}

static void put_size(struct buf *line, uint64_t bytes)
{
	if (bytes < 1000000)
		buf_printf(line, "%.1f KB", (double)bytes / 1e3);
	else
		buf_printf(line, "%.1f MB", (double)bytes / 1e6);
}

static void describe_trace_gaps(struct buf *line, const struct aux_outcome *aux)
{
	SCOPED_STRING_LIST notes = {0};

	losses_describe(aux->losses, aux->fragments, &notes);
	vec_each(note, &notes)
		buf_printf(line, "; %s", *note);
}

static void describe_trace(struct buf *line, const struct aux_outcome *aux)
{
	buf_puts(line, " and ");
	put_size(line, aux->bytes);
	buf_puts(line, " of hardware trace");
	if (aux->snapshots)
		buf_printf(line, " in %" PRIu64 " snapshot%s", aux->snapshots,
			   plural(aux->snapshots));
}

static void describe_losses(struct buf *line, const struct recorder_outcome *outcome)
{
	const struct capture_outcome *capture = &outcome->capture;
	size_t advised_kb = capture->ring_bytes * 4 >> 10;
	bool is_mb = advised_kb >= 1024;

	if (capture->lost)
		buf_printf(line, "; lost %" PRIu64 "%s record%s", capture->lost,
			   capture->lost_uncounted ? " or more" : "",
			   plural(capture->lost + capture->lost_uncounted));
	else if (capture->lost_uncounted)
		buf_puts(line, "; lost an unknown number of records");
	if (capture->lost || capture->lost_uncounted)
		buf_printf(line, " to full rings (try -m %zu%c, or a lower rate)",
			   is_mb ? advised_kb >> 10 : advised_kb, is_mb ? 'M' : 'K');
	if (capture->dropped)
		buf_printf(line,
			   "; lost %" PRIu64 " sample%s that came faster than sonde could work "
			   "(try a lower rate, or a larger --backlog)",
			   capture->dropped, plural(capture->dropped));
	if (outcome->lost_samples)
		buf_printf(line,
			   "; the kernel could not take %" PRIu64 " sample%s (try a lower rate)",
			   outcome->lost_samples, plural(outcome->lost_samples));
	describe_trace_gaps(line, &capture->aux);
	if (outcome->throttles)
		buf_printf(line,
			   "; the kernel throttled sampling %" PRIu64 " time%s (try a lower rate)",
			   outcome->throttles, plural(outcome->throttles));
	if (capture->gave_up_cpu)
		buf_puts(line, "; a CPU came online, and was not recorded from then on");
	else if (outcome->missed_cpu)
		buf_puts(line, "; a CPU came online, and its first moments are missing");
}

static void describe_cut_stacks(struct buf *line, const struct recorder_outcome *outcome)
{
	SCOPED_BUF reasons = {0};
	uint64_t cut = 0;

	for (enum stack_end end = 0; end < STACK_END_COUNT; end++) {
		uint64_t count = outcome->samples_by_end[end];

		if (!count || !stack_end_is_cut(end))
			continue;
		buf_printf(&reasons, "%s%" PRIu64 " %s", cut ? ", " : "", count,
			   stack_end_name(end));
		if (end == STACK_END_COPY_EXHAUSTED)
			buf_printf(&reasons, " at %u KB", outcome->stack_bytes >> 10);
		cut += count;
	}
	if (cut)
		buf_printf(line, "; %" PRIu64 " stack%s cut (%s)", cut, plural(cut),
			   buf_string(&reasons));
}

static void describe_files(struct buf *line, const struct rotation_options *options,
			   const struct rotation_outcome *outcome, const struct aux_outcome *aux)
{
	buf_printf(line, "wrote %s%" PRIu64 " sample%s", outcome->overwritten ? "the last " : "",
		   outcome->samples, plural(outcome->samples));
	if (aux->has_trace)
		describe_trace(line, aux);
	buf_puts(line, " to ");
	if (*outcome->refuge)
		buf_puts(line, outcome->refuge);
	else if (!options->is_dated)
		buf_puts(line, streq(options->output, "-") ? "standard output" : options->output);
	else if (options->flight_bytes || outcome->files == 1)
		buf_puts(line, "that file");
	else
		buf_printf(line, "%" PRIu64 " files", outcome->files);
	buf_puts(line, " (");
	put_size(line, outcome->bytes);
	buf_putc(line, ')');
	if (outcome->overwritten)
		buf_printf(line, "; %" PRIu64 " older ones were overwritten", outcome->overwritten);
	if (options->most_parts && outcome->files - !options->is_dated > options->most_parts)
		buf_printf(line, "; only the last %" PRIu64 " dated files are kept",
			   options->most_parts);
}

/* With `quiet` it is said only if records were lost. */
static void say_closing_line(const struct rotation_options *options,
			     const struct recorder_outcome *outcome, bool quiet)
{
	SCOPED_BUF line = {0};
	size_t lossless;

	describe_files(&line, options, &outcome->rotation, &outcome->capture.aux);
	lossless = line.size;
	if (*outcome->rotation.refuge)
		buf_printf(&line, "; %s was moved or removed while it was recorded",
			   options->output);
	describe_losses(&line, outcome);
	if (quiet && line.size == lossless)
		return;
	describe_cut_stacks(&line, outcome);
	cli_say("%s", buf_string(&line));
}

static bool parse(const struct record_preset *preset, int argc, char **argv,
		  struct record_flags *flags, struct recorder_options *recorder, bool *quiet,
		  struct error *err)
{
	const struct option none[] = {OPT_END};
	struct part_flags parts;
	const struct option options[] = {
		OPT_GROUP(preset->options ? preset->options : none, NULL),
		OPT_GROUP(flags->event_options, NULL),
		OPT_FLAG(0, "off-cpu", &flags->capture.sampling.off_cpu,
			 "A wall-clock profile: time asleep and runnable too"),
		OPT_STRING('o', "output", &recorder->rotation.output, "FILE",
			   "Default perf.data; - is standard output"),
		OPT_CALLBACK('z', "compression-level", set_compression,
			     &recorder->rotation.compression_level, "[=LEVEL]",
			     "Compress with zstd"),
		OPT_FLAG('N', "no-buildid-cache", &recorder->rotation.without_cache,
			 "Keep no copy of the sampled programs"),
		/* perf's way to skip its pass over the programs. Here only the copying is left. */
		OPT_FLAG('B', "no-buildid", &recorder->rotation.without_cache, NULL),
		OPT_FLAG('q', "quiet", quiet, "Speak only of errors and lost data"),
		OPT_GROUP(flags->target_options, "What to record, if not the command"),
		OPT_GROUP(flags->sampling_options, "Sampling"),
		OPT_GROUP(parts.table, "Long recordings"),
		OPT_END,
	};
	struct target *target = &flags->capture.target;
	struct operands operands;

	part_flags_init(&parts);
	flags->capture.sampling = preset->sampling;
	if (!options_parse(preset->usage, options, argc, argv, &operands, err))
		return false;
	if (preset->all_cpus_by_default && !operands.count && !target_is_attached(target))
		target->all_cpus = true;
	if (*quiet)
		flags->capture.notice = stay_quiet;
	if (!record_flags_finish(flags, &operands, err) ||
	    (preset->events && !record_flags_add_available(flags, preset->events, err)))
		return false;
	recorder->capture = flags->capture;
	recorder->capture.command_stdout_to_stderr = streq(recorder->rotation.output, "-");
	return part_flags_apply(&parts, recorder, err);
}

int record_main(const struct record_preset *preset, int argc, char **argv)
{
	SCOPED(record_flags_free) struct record_flags flags;
	struct recorder_options recorder = {
		.rotation = {
			.output = "perf.data",
			.watched_files = preset->watched_files,
			.watched_file_count = preset->watched_file_count,
		}};
	struct recorder_outcome outcome;
	struct error err;
	bool quiet = false;

	record_flags_init(&flags);
	record_flags_keep_command_line(&flags, preset->usage, argc, argv);
	if (!parse(preset, argc, argv, &flags, &recorder, &quiet, &err))
		return cli_fail(&err);
	bool ok = recorder_run(&recorder, &flags.events, &outcome, &err);

	command_end_say(&outcome.capture.command, quiet);
	if (!ok)
		return cli_fail(&err);
	say_closing_line(&recorder.rotation, &outcome, quiet);
	return outcome.capture.command.status;
}
