#include "pipeline/formats.h"

#include "pipeline/open.h"

struct known_format {
	const struct trace_format *format;
	bool teaches;
};

struct formats {
	struct stream *stream;
	const struct session_options *options;
	struct trace_catalog *catalog;
	size_t formats_added;
	VEC(struct known_format) by_event;
	bool looked_ahead;
};

struct formats *formats_new(struct stream *stream, const struct session_options *options)
{
	struct formats *formats = NEW(struct formats);

	formats->stream = stream;
	formats->options = options;
	return formats;
}

void formats_free(struct formats *formats)
{
	if (formats->catalog)
		trace_catalog_free(formats->catalog);
	vec_free(&formats->by_event);
	free(formats);
}

static bool find_symbol(void *context, uint64_t address, const char **name, uint64_t *start,
			uint64_t *size, const char **module)
{
	struct image_symbol symbol;

	if (!image_find_kernel_symbol(machine_kernel(context), address, &symbol, module))
		return false;
	*name = symbol.name;
	*start = symbol.start;
	*size = symbol.size;
	return true;
}

static struct trace_catalog *new_catalog(const struct formats *formats)
{
	const struct session_options *options = formats->options;
	const struct recording *recording = formats->stream->recording;
	struct trace_target target = {
		.big_endian = recording->big_endian,
		.word_size = recording->word_size,
		.arch = recording->arch,
		.printk_formats = recording_attachment(recording, ATTACHMENT_PRINTK_FORMATS),
		.kernel_variables = recording_attachment(recording, ATTACHMENT_KERNEL_VARIABLES),
		.btf = recording_attachment(recording, ATTACHMENT_BTF),
		.btf_path = options->btf ? options->btf : options->vmlinux,
		.find_symbol = find_symbol,
		.context = formats->stream->machine,
	};

	if (!target.btf_path && !target.btf.size &&
	    image_is_running_kernel(machine_kernel(formats->stream->machine)))
		target.btf_path = "/sys/kernel/btf/vmlinux";
	return trace_catalog_new(&target);
}

struct trace_catalog *formats_catalog(struct formats *formats)
{
	const struct recording *recording = formats->stream->recording;

	if (UNLIKELY(!formats->catalog))
		formats->catalog = new_catalog(formats);
	while (UNLIKELY(formats->formats_added < recording->formats.count)) {
		const struct tracepoint_format *format =
			&recording->formats.items[formats->formats_added++];
		struct error damaged; /* its samples then have no format, and are counted */

		trace_catalog_add(formats->catalog, format->system, format->text, &damaged);
	}
	return formats->catalog;
}

const char *formats_types_failure(const struct formats *formats)
{
	return formats->catalog ? trace_catalog_btf_failure(formats->catalog) : NULL;
}

static struct known_format look_up(struct formats *formats, const struct event_desc *desc)
{
	struct trace_catalog *catalog = formats_catalog(formats);
	const struct trace_format *format = NULL;

	if (desc->class == EVENT_CLASS_TRACEPOINT && desc->config <= UINT32_MAX)
		format = trace_catalog_find(catalog, (uint32_t)desc->config);
	return (struct known_format){format, format && trace_format_teaches(catalog, format)};
}

static void learn(struct formats *formats, struct known_format *known, struct bytes record)
{
	trace_catalog_learn(formats->catalog, known->format, record);
	known->teaches = trace_format_teaches(formats->catalog, known->format);
}

const struct trace_format *formats_admit(struct formats *formats, const struct event *event)
{
	struct known_format *known = vec_slot(&formats->by_event, event->desc->index);

	if (!(event->sample.has & SAMPLE_RAW))
		return NULL;
	if (UNLIKELY(!known->format))
		*known = look_up(formats, event->desc);
	if (UNLIKELY(known->teaches))
		learn(formats, known, event->sample.raw);
	return known->format;
}

static bool learn_ahead(void *context, const struct event *event)
{
	struct formats *formats = context;

	if (event->type != EVENT_SAMPLE || !(event->sample.has & SAMPLE_RAW))
		return true;
	struct known_format known = look_up(formats, event->desc);

	if (known.teaches)
		learn(formats, &known, event->sample.raw);
	return trace_catalog_wants_lessons(formats->catalog, NULL);
}

void formats_look_ahead(struct formats *formats, const struct trace_format *format)
{
	if (formats->looked_ahead || LIKELY(!trace_catalog_wants_lessons(formats->catalog, format)))
		return;
	formats->looked_ahead = true;
	if (!formats->options->is_live)
		recording_scan(formats->stream->recording->path, learn_ahead, formats);
}
