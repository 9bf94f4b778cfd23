#include "run/formats.h"

#include "base/format.h"
#include "object/btf.h"
#include "source/open.h"

enum { MOST_FLAWS_TOLD = 20 };

struct known_format {
	const struct trace_format *format;
	bool teaches;
	bool was_seen, was_printed; /* a sample with raw data, and its message */
};

struct formats {
	struct stream *stream;
	const struct session_options *options;
	struct trace_catalog *catalog;
	size_t formats_added;
	VEC(struct known_format) by_event;
	struct error damage; /* of the first format that could not be read */
	bool looked_ahead;
	struct formats *first; /* of the session; it keeps the BTF file for all */
	struct btf_index *btf_of_path;
};

struct formats *formats_new(struct stream *stream, const struct session_options *options)
{
	struct formats *formats = NEW(struct formats);

	formats->stream = stream;
	formats->options = options;
	formats->first = formats;
	return formats;
}

void formats_share(struct formats *formats, struct formats *first)
{
	formats->first = first;
}

void formats_free(struct formats *formats)
{
	if (formats->catalog)
		trace_catalog_free(formats->catalog);
	btf_index_free(formats->btf_of_path);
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
		.btf_of_path = &formats->first->btf_of_path,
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
		struct error damage;

		if (!trace_catalog_add(formats->catalog, format->system, format->text, &damage) &&
		    formats->damage.kind == ERROR_NONE)
			formats->damage = damage;
	}
	return formats->catalog;
}

static struct known_format look_up(struct formats *formats, const struct event_desc *desc)
{
	struct trace_catalog *catalog = formats_catalog(formats);
	const struct trace_format *format = NULL;

	if (desc->class == EVENT_CLASS_TRACEPOINT && desc->config <= UINT32_MAX)
		format = trace_catalog_find(catalog, (uint32_t)desc->config);
	return (struct known_format){format, format && trace_format_teaches(catalog, format),
				     .was_seen = true};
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

/* Learns from records still to come, if the file can be read twice: early ones then print whole. */
static void look_ahead(struct formats *formats, const struct trace_format *format)
{
	if (formats->looked_ahead || LIKELY(!trace_catalog_wants_lessons(formats->catalog, format)))
		return;
	formats->looked_ahead = true;
	if (!formats->options->is_live)
		recording_scan(formats->stream->recording->path, learn_ahead, formats);
}

bool formats_print(struct formats *formats, const struct event *event, struct buf *out)
{
	struct known_format *known = &formats->by_event.items[event->desc->index];

	known->was_printed = true;
	look_ahead(formats, known->format);
	return !trace_format_print(formats_catalog(formats), known->format, event->sample.raw, out);
}

static bool lacks_format(const struct known_format *known)
{
	return known->was_seen && !known->format;
}

bool formats_are_lacking(const struct formats *formats)
{
	vec_each(known, &formats->by_event)
		if (lacks_format(known))
			return true;
	return false;
}

static void add_once(string_list *notes, char *note)
{
	vec_each(earlier, notes) {
		if (streq(*earlier, note)) {
			free(note);
			return;
		}
	}
	vec_push(notes, note);
}

void formats_describe(const struct formats *formats, string_list *notes)
{
	const struct recording *recording = formats->stream->recording;
	bool is_damaged = formats->damage.kind != ERROR_NONE;
	struct error err;
	size_t flaws = 0;

	if (formats->catalog && trace_catalog_btf_failure(formats->catalog))
		add_once(notes, xasprintf("the kernel's types are not used: %s",
					  trace_catalog_btf_failure(formats->catalog)));
	for (size_t i = 0; i < formats->by_event.count; i++) {
		const struct known_format *known = &formats->by_event.items[i];
		bool is_flawed = lacks_format(known) ||
				 (known->was_printed &&
				  !trace_format_compile(formats->catalog, known->format, &err));

		if (!is_flawed || ++flaws > MOST_FLAWS_TOLD)
			continue;
		if (lacks_format(known))
			add_once(
				notes,
				xasprintf(
					"%s lacks a usable format of %s, so its fields are unknown%s%s",
					recording->path, recording->events.items[i]->name,
					is_damaged ? ": " : "",
					is_damaged ? formats->damage.message : ""));
		else
			add_once(notes, xasprintf("cannot compile %s", err.message));
	}
	if (flaws > MOST_FLAWS_TOLD)
		add_once(
			notes,
			xasprintf(
				"%s has %zu more event%s whose format is missing or cannot be compiled",
				recording->path, flaws - MOST_FLAWS_TOLD,
				plural(flaws - MOST_FLAWS_TOLD)));
}
