#include "record/file/rotation.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "record/file/flight.h"
#include "record/file/name_claim.h"
#include "record/file/output_file.h"
#include "record/file/state_snapshot.h"
#include "record/host/jit_follower.h"
#include "record/perf/description.h"

struct dated_file {
	char *path;
	ino_t inode;
};

struct archive {
	const struct archive_options *options;
	const struct capture_options *capture_options;
	const struct event_list *events;
	struct capture *capture;
	struct session *session;
	struct symbol_writer *names;
	struct scene *scene; /* NULL if there will be one whole file */
	int claim;           /* to the output's name */

	/* The open file. A flight recorder has one only while it dumps. */
	struct output_file file;
	struct writer *writer;
	struct sample_tally samples;
	uint64_t empty_size, full_size; /* the first is 0 until all is written that samples need */

	struct flight flight;
	bool round_is_open;
	uint64_t latest_time, samples_taken;
	VEC(struct dated_file) dated_files; /* oldest first */
	struct archive_outcome outcome;
};

static bool is_in_flight(const struct archive *archive)
{
	return archive->flight.budget != 0;
}

static struct writer *current_writer(const struct archive *archive)
{
	return is_in_flight(archive) ? archive->flight.writer : archive->writer;
}

static void attach_watched_files(struct archive *archive, bool at_end)
{
	/* They would tell of another time than a dump covers. */
	if (is_in_flight(archive))
		return;
	for (size_t i = 0; i < archive->options->watched_file_count; i++) {
		const struct watched_file *file = &archive->options->watched_files[i];
		SCOPED_BUF text = {0};
		struct error ignored;

		if (file_read(file->path, &text, &ignored))
			writer_put_attachment(archive->writer,
					      at_end ? file->name_at_end : file->name_at_start,
					      buf_bytes(&text));
	}
}

static const char *output_name(const struct archive *archive)
{
	return streq(archive->options->output, "-") ? "standard output" : archive->options->output;
}

/* Unless its name has passed to another file. */
static void remove_oldest_file(struct archive *archive)
{
	struct dated_file *files = archive->dated_files.items;
	struct stat status;

	if (lstat(files->path, &status) == 0 && status.st_ino == files->inode)
		unlink(files->path);
	free(files->path);
	memmove(files, files + 1, --archive->dated_files.count * sizeof(*files));
}

static bool give_dated_name(struct archive *archive, struct error *err)
{
	uint64_t most = archive->options->most_parts;
	struct stat status;

	if (!output_file_publish_dated(&archive->file, err))
		return false;
	if (most && fstat(archive->file.fd, &status) == 0)
		vec_push(&archive->dated_files,
			 (struct dated_file){xstrdup(archive->file.path), status.st_ino});
	archive->capture_options->notice("wrote %s", archive->file.path);
	if (archive->dated_files.count > most)
		remove_oldest_file(archive);
	return true;
}

static bool give_name(struct archive *archive, bool is_dated, struct error *err)
{
	bool is_displaced = !is_dated && output_file_is_displaced(&archive->file);
	bool needs_date = is_dated || (is_displaced && !output_file_follow(&archive->file));

	if (!(needs_date ? give_dated_name(archive, err)
			 : output_file_publish(&archive->file, err)))
		return false;
	if (is_displaced)
		snprintf(archive->outcome.refuge, sizeof(archive->outcome.refuge), "%s",
			 archive->file.path);
	return true;
}

/* After the writer has failed: keeps the file if it holds anything, and says what is left. */
static bool fail_writing(struct archive *archive, bool is_dated, struct error *err)
{
	int cause = err->system_error;
	bool has_records =
		archive->empty_size && writer_size(archive->writer) > archive->empty_size;
	struct error ignored;
	SCOPED_BUF rest = {0};

	if (!cause)
		return false;
	if (archive->file.is_stream) {
		/* Its reader has what was written. */
	} else if (has_records && give_name(archive, is_dated, &ignored)) {
		buf_printf(&rest, "; what was written before that can be read from %s%s",
			   archive->file.path,
			   is_in_flight(archive) ? ", but the newest samples are lost" : "");
	} else if (is_in_flight(archive) && archive->samples_taken) {
		buf_puts(&rest, "; the samples in memory are lost");
	} else {
		buf_puts(&rest, archive->outcome.files ? "; the earlier parts are whole"
						       : "; nothing was recorded");
	}
	if (cause == ENOSPC || cause == EDQUOT || cause == EFBIG)
		buf_puts(&rest, "; make room, or name another place with -o");
	return error_set(err, "cannot write %s: %s%s", output_name(archive), error_cause(cause),
			 buf_string(&rest));
}

static bool open_file(struct archive *archive, struct error *err)
{
	const struct archive_options *options = archive->options;

	/* perf decodes no compressed trace, and a fragment cannot be parted from its bytes. */
	if (capture_aux(archive->capture) && (options->compression_level || archive->scene))
		return error_usage(
			err,
			"hardware trace goes with none of -z, --switch-output and the flight recorder; -S keeps only the latest trace");
	if (!output_file_open(&archive->file, options->output, err))
		return false;
	if (archive->file.is_stream && (archive->scene || options->is_dated))
		return error_usage(err, "parts, dumps and dated names need a plain file, not -o %s",
				   options->output);
	archive->writer = writer_new(&(struct writer_options){
		.path = output_name(archive),
		.fd = archive->file.fd,
		.pipe = archive->file.is_stream,
		.big_endian = host_is_big_endian(),
		.compression_level = options->compression_level,
	});
	archive->samples = (struct sample_tally){0};
	archive->empty_size = 0;
	if (!description_start(archive->writer, archive->events, capture_counters(archive->capture),
			       AS_STORED, options->command_line, err))
		return fail_writing(archive, false, err);
	attach_watched_files(archive, false);
	return aux_capture_describe(capture_aux(archive->capture),
				    target_is_cpu_wide(&archive->capture_options->target),
				    archive->writer, err);
}

static void close_file(struct archive *archive)
{
	writer_free(archive->writer);
	archive->writer = NULL;
	output_file_close(&archive->file);
}

static bool finish_file(struct archive *archive, bool is_dated, struct error *err)
{
	struct sample_tally samples = archive->samples;

	aux_capture_write(capture_aux(archive->capture), archive->writer);
	attach_watched_files(archive, true);
	symbol_writer_write_late_names(archive->names, archive->writer);
	if (archive->events->is_off_cpu)
		writer_put_attachment(
			archive->writer, ATTACHMENT_END_TIME,
			bytes_of(&archive->latest_time, sizeof(archive->latest_time)));
	if (samples.count)
		writer_set_sample_times(archive->writer, samples.first_time, samples.last_time);
	if (!writer_finish(archive->writer, err))
		return fail_writing(archive, is_dated, err);
	/* NFS tells of a full disk or a quota only when a descriptor is closed. */
	if (close(dup(archive->file.fd)) != 0 && errno != EBADF) {
		error_errno(err, "cannot close the file");
		return fail_writing(archive, is_dated, err);
	}
	if (!give_name(archive, is_dated, err))
		return false;
	archive->outcome.files++;
	archive->outcome.samples += samples.count;
	archive->outcome.bytes += writer_size(archive->writer);
	close_file(archive);
	return true;
}

static void write_scene(struct archive *archive, struct buf *out)
{
	scene_write(archive->scene, capture_side_band(archive->capture, out), archive->latest_time,
		    archive->names);
}

static void begin_stretch(struct archive *archive)
{
	struct stretch *stretch = flight_begin_stretch(&archive->flight);

	symbol_writer_restart(archive->names, archive->flight.writer);
	write_scene(archive, &stretch->scene);
}

static bool begin_part(struct archive *archive, struct error *err)
{
	SCOPED_BUF scene = {0};

	if (!open_file(archive, err))
		return false;
	symbol_writer_restart(archive->names, archive->writer);
	if (archive->scene)
		write_scene(archive, &scene);
	writer_put(archive->writer, buf_bytes(&scene));
	if (!writer_flush(archive->writer, err))
		return fail_writing(archive, false, err);
	archive->empty_size = writer_size(archive->writer);
	/* However small the limit, a part holds more than what each one has to repeat. */
	archive->full_size = MAX(archive->options->part_bytes, 2 * archive->empty_size);
	return true;
}

static bool dump(struct archive *archive, bool is_dated, struct error *err)
{
	if (!open_file(archive, err))
		return false;
	archive->empty_size = writer_size(archive->writer);
	archive->samples = flight_dump(&archive->flight, archive->writer);
	symbol_writer_list_images(archive->names, archive->writer);
	archive->outcome.samples = archive->outcome.bytes = 0;
	archive->outcome.overwritten = archive->samples_taken - archive->samples.count;
	return finish_file(archive, is_dated, err);
}

struct archive *archive_open(const struct archive_options *options,
			     const struct capture_options *capture_options,
			     const struct event_list *events, struct capture *capture,
			     struct session *session, struct error *err)
{
	struct archive *archive = NEW(struct archive);

	*archive = (struct archive){options, capture_options, events,       capture,
				    session, .claim = -1,     .file.fd = -1};
	archive->flight.budget = options->flight_bytes;
	archive->names = symbol_writer_new(session, !options->without_cache);
	if (capture_options->takes_marks)
		archive->scene = scene_new(session, events->is_off_cpu);
	/* A flight recorder too learns now whether it will be able to write. */
	if (!(output_is_stream(options->output) ||
	      name_claim(options->output, &archive->claim, err)) ||
	    !begin_part(archive, err)) {
		archive_free(archive);
		return NULL;
	}
	if (is_in_flight(archive)) {
		close_file(archive);
		begin_stretch(archive);
	}
	return archive;
}

bool archive_publish(struct archive *archive, struct error *err)
{
	symbol_writer_listen(archive->names, session_stream(archive->session, 0)->machine);
	return is_in_flight(archive) || output_file_publish(&archive->file, err);
}

static void count_sample(struct archive *archive, uint64_t time)
{
	sample_tally_add(is_in_flight(archive) ? &(*vec_last(&archive->flight.stretches))->samples
					       : &archive->samples,
			 (struct sample_tally){1, time, time});
	archive->samples_taken++;
}

bool archive_put(struct archive *archive, const struct resolved_event *resolved,
		 struct bytes record, bool user_chain_kept, struct error *err)
{
	const struct event *event = resolved->event;

	if (event->time != TIME_UNKNOWN)
		archive->latest_time = MAX(archive->latest_time, event->time);
	if (is_in_flight(archive) && flight_stretch_is_full(&archive->flight))
		begin_stretch(archive);
	if (archive->options->part_bytes && writer_size(archive->writer) >= archive->full_size &&
	    !archive_turn(archive, 0, err))
		return false;
	if (event->type == EVENT_SAMPLE) {
		count_sample(archive, event->time);
		symbol_writer_add_sample(archive->names, resolved, user_chain_kept);
	}
	if (archive->scene)
		scene_observe(archive->scene, resolved, record);
	writer_put(current_writer(archive), record);
	archive->round_is_open = true;
	return true;
}

bool archive_flush(struct archive *archive, struct error *err)
{
	aux_capture_write(capture_aux(archive->capture), current_writer(archive));
	if (archive->round_is_open)
		writer_end_round(current_writer(archive));
	archive->round_is_open = false;
	return writer_flush(current_writer(archive), err) || fail_writing(archive, false, err);
}

void archive_carry(struct archive *archive, struct compaction *compaction)
{
	symbol_writer_forget_images(archive->names);
	if (archive->scene)
		scene_carry(archive->scene, compaction);
}

bool archive_turn(struct archive *archive, uint64_t time, struct error *err)
{
	archive->latest_time = MAX(archive->latest_time, time);
	if (is_in_flight(archive))
		return dump(archive, true, err);
	if (!finish_file(archive, true, err) || !begin_part(archive, err))
		return false;
	/* Whatever has the name now is another program's. */
	output_file_publish_if_free(&archive->file);
	return true;
}

bool archive_finish(struct archive *archive, uint64_t time, struct archive_outcome *outcome,
		    struct error *err)
{
	bool ok;

	archive->latest_time = MAX(archive->latest_time, time);
	jit_follower_finish(capture_jit(archive->capture),
			    session_stream(archive->session, 0)->machine);
	ok = (is_in_flight(archive) ? dump : finish_file)(archive, archive->options->is_dated, err);
	*outcome = archive->outcome;
	return ok;
}

void archive_free(struct archive *archive)
{
	if (!archive)
		return;
	close_file(archive);
	close_fd(&archive->claim);
	symbol_writer_free(archive->names);
	scene_free(archive->scene);
	flight_free(&archive->flight);
	vec_each(file, &archive->dated_files)
		free(file->path);
	vec_free(&archive->dated_files);
	free(archive);
}
