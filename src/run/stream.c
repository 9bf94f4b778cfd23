#include "run/stream.h"

#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "arch/arch.h"
#include "object/boot_id.h"
#include "run/formats.h"
#include "run/session_state.h"
#include "sequence/aux_stage.h"
#include "sequence/off_cpu.h"
#include "sequence/unsampled.h"
#include "stack/resolver.h"

/* Keeps the machine at the time of the event that passes. */
struct machine_stage {
	struct stage stage;
	struct stream *stream;
};

static enum step machine_next(struct stage *stage, const struct event **event, struct error *err)
{
	struct stream *stream = CONTAINER_OF(stage, struct machine_stage, stage)->stream;
	enum step step = stage_next(stage->upstream, event, err);

	if (step != STEP_EVENT)
		return step;
	if ((*event)->time != TIME_UNKNOWN)
		machine_advance(stream->machine, (*event)->time);
	if ((*event)->type != EVENT_SAMPLE)
		stream->mapped = machine_apply(stream->machine, *event);
	return step;
}

static void machine_stage_free(struct stage *stage)
{
	free(CONTAINER_OF(stage, struct machine_stage, stage));
}

static struct stage *machine_stage_new(struct stage *upstream, struct stream *stream)
{
	struct machine_stage *self = NEW(struct machine_stage);

	*self = (struct machine_stage){{machine_next, machine_stage_free, upstream}, stream};
	return &self->stage;
}

static struct stage *new_stages(struct stream *stream, const struct session_options *options)
{
	struct stage *stage = ordered_stage_new(stream->source);

	if (!options->as_recorded)
		stage = deferred_stage_new(stage);
	if (!options->is_live)
		stage = aux_stage_new(stage, stream, options);
	stage = machine_stage_new(stage, stream);
	return options->as_recorded ? stage : counter_stage_new(stage);
}

static bool perf_ran_a_command(const struct recording *recording)
{
	vec_each(desc, &recording->events)
		if ((*desc)->starts_at_exec)
			return !recording->by_sonde;
	return false;
}

static struct image_store *new_images(const struct source *source,
				      const struct session_options *options)
{
	const struct recording *recording = &source->recording;
	const struct arch *arch = recording->arch ? arch_by_name(recording->arch) : NULL;

	return image_store_new(&(struct image_search){
		.symfs = options->symfs,
		.kallsyms_path = options->kallsyms,
		.vmlinux_path = options->vmlinux,
		.recording_path = recording->path,
		.os_release = recording->os_release,
		.hostname = recording->hostname,
		.elf_machine = arch ? arch->elf_machine : 0,
		.kallsyms = recording_attachment(recording, ATTACHMENT_KALLSYMS),
		.vdso = recording_attachment(recording, ATTACHMENT_VDSO),
		.boot_id = recording_attachment(recording, ATTACHMENT_BOOT_ID),
		.by_sonde = recording->by_sonde,
		.names_come_late = recording->by_sonde && !source->bytes_total,
		.ids_read_after_exit = perf_ran_a_command(recording),
		.is_live = options->is_live,
	});
}

/* The pids of another machine, or of another boot, say nothing about the perf maps here. */
static const char *jit_root(const struct recording *recording,
			    const struct session_options *options)
{
	struct utsname here;

	if (options->symfs)
		return options->symfs;
	if (recording->by_sonde)
		return boot_id_is_current(recording_attachment(recording, ATTACHMENT_BOOT_ID))
			       ? ""
			       : NULL;
	return recording->hostname && uname(&here) == 0 && streq(here.nodename, recording->hostname)
		       ? ""
		       : NULL;
}

/* Whoever owns a recording can have put any path in it. */
static void note_owner(struct stream *stream)
{
	const char *path = stream->recording->path;
	struct stat status;

	if ((streq(path, "-") ? fstat(STDIN_FILENO, &status) : stat(path, &status)) == 0)
		user_list_add(&stream->users, (struct user){status.st_uid, status.st_gid});
}

struct stream *stream_new(struct session *session, struct source *source)
{
	const struct session_options *options = &session->options;
	struct stream *stream = NEW(struct stream);

	stream->index = (uint32_t)session->streams.count;
	stream->source = source;
	stream->recording = &source->recording;
	note_owner(stream);
	stream->images = new_images(source, options);
	stream->machine = machine_new(&(struct machine_options){
		.recording = stream->recording,
		.images = stream->images,
		.names = &session->names,
		.jit_root = jit_root(stream->recording, options),
		.recording_users = &stream->users,
		.is_live = options->is_live,
	});
	stream->formats = formats_new(stream, options);
	if (stream->index) {
		image_store_share(stream->images, session->streams.items[0]->images);
		formats_share(stream->formats, session->streams.items[0]->formats);
	}
	stream->stages = new_stages(stream, options);
	if (!options->as_recorded) {
		stream->stages = off_cpu_stage_new(stream->stages, stream, session);
		stream->stages = unsampled_stages_new(stream->stages, stream, session);
	}
	return stream;
}

void stream_begin(struct stream *stream, struct session *session)
{
	stream->resolver = resolver_new(stream->machine, stream->recording, session->locations,
					session->options.raw_callchains, session->options.is_live);
}

void stream_retire(struct stream *stream)
{
	resolver_free(stream->resolver);
	stream->resolver = NULL;
	image_store_trim(stream->images);
	stream->source->ops->rest(stream->source);
}

void stream_free(struct stream *stream)
{
	stages_free(stream->stages);
	formats_free(stream->formats);
	if (stream->resolver)
		resolver_free(stream->resolver);
	machine_free(stream->machine);
	image_store_free(stream->images);
	stream->source->ops->close(stream->source);
	vec_free(&stream->kinds);
	vec_free(&stream->users);
	free(stream);
}

struct trace_catalog *stream_catalog(struct stream *stream)
{
	return formats_catalog(stream->formats);
}
