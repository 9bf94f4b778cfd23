#include "stack/weave.h"

static const struct location missing = {.mode = MODE_USER, .flags = LOCATION_MISSING};

void weaver_free(struct weaver *self)
{
	vec_free(&self->woven.locations);
	vec_free(&self->woven.ips);
}

static struct location location_of(const struct machine *machine, struct language_frame frame)
{
	struct location location = {machine_find_language_code(machine, frame.function, frame.line),
				    .mode = MODE_USER};

	if (!location.code.name)
		return missing;
	if (location.code.name->function->role == LANGUAGE_GAP)
		location.flags = LOCATION_MISSING;
	else if (frame.flags & LANGUAGE_FRAME_INLINED)
		location.flags = LOCATION_INLINED;
	return location;
}

static bool is_of_runtime(const struct location *location, const struct language_function *of)
{
	const struct language_function *function = location_language_function(location);

	if (function)
		return function->role == LANGUAGE_STUB;
	return location->code.image && streq(location->code.image->key.path, of->runtime);
}

/* Drops the run time's way from this caller to the latest function. */
static void join_calls(struct weaver *self, const struct language_function *caller)
{
	struct addressed_stack *woven = &self->woven;
	size_t kept = self->after_callee;

	for (size_t i = kept; i < woven->ips.count; i++) {
		const struct location *between =
			locations_get(self->locations, woven->locations.items[i]);

		if (is_of_runtime(between, caller) || is_of_runtime(between, self->callee))
			continue;
		woven->locations.items[kept] = woven->locations.items[i];
		woven->ips.items[kept++] = woven->ips.items[i];
	}
	woven->locations.count = woven->ips.count = kept;
}

static void add_language_frame(struct weaver *self, struct location location, uint64_t ip)
{
	const struct language_function *function = location_language_function(&location);
	bool is_of_program = function && function->role == LANGUAGE_FUNCTION;

	if (is_of_program && self->callee && self->view == WEAVE_PROGRAM)
		join_calls(self, function);
	addressed_push(&self->woven, locations_add(self->locations, &location),
		       location.flags & LOCATION_MISSING ? 0 : ip);
	if (is_of_program) {
		self->callee = function;
		self->after_callee = self->woven.ips.count;
	}
}

static bool shows_carrier(const struct weaver *self, const struct location *carrier)
{
	const struct code *code = &carrier->code;

	return self->view == WEAVE_WHOLE ||
	       (self->view == WEAVE_NATIVE &&
		(code->name || (code->image && code->image->key.kind != IMAGE_ANONYMOUS)));
}

/* The frames that are yet to be woven in. */
struct thread_of_frames {
	const struct machine *machine;
	struct words frames;
	size_t next, count;
};

static bool take_carried(struct thread_of_frames *rest, uint32_t carrier, struct location *location)
{
	if (rest->next == rest->count ||
	    language_frame_at(rest->frames, rest->next).carrier > carrier)
		return false;
	*location = location_of(rest->machine, language_frame_at(rest->frames, rest->next++));
	return true;
}

static void add_carrier(struct weaver *self, struct thread_of_frames *rest, uint32_t carrier,
			uint32_t id, uint64_t ip)
{
	struct location frame;
	bool has_more = take_carried(rest, carrier, &frame);

	/* Where the innermost frame is not known, its time stays with the carrier. */
	bool comes_first =
		!has_more || (frame.flags & LOCATION_MISSING && self->view != WEAVE_WHOLE);

	if (comes_first)
		addressed_push(&self->woven, id, ip);
	for (; has_more; has_more = take_carried(rest, carrier, &frame))
		add_language_frame(self, frame, ip);
	if (!comes_first && shows_carrier(self, locations_get(self->locations, id)))
		addressed_push(&self->woven, id, ip);
}

void weaver_run(struct weaver *self, const struct machine *machine, struct words frames,
		struct addressed_stack *stack)
{
	struct thread_of_frames rest = {machine, frames,
					.count = frames.count / LANGUAGE_FRAME_WORDS};
	struct addressed_stack native = *stack;
	struct location frame;
	uint32_t carrier = 0;

	self->callee = NULL;
	self->woven.locations.count = self->woven.ips.count = 0;
	for (size_t i = 0; i < native.ips.count; i++) {
		uint32_t id = native.locations.items[i];

		if (location_may_carry(locations_get(self->locations, id)))
			add_carrier(self, &rest, carrier++, id, native.ips.items[i]);
		else
			addressed_push(&self->woven, id, native.ips.items[i]);
	}
	if (rest.next < rest.count && self->view != WEAVE_WHOLE)
		add_language_frame(self, missing, 0);
	while (take_carried(&rest, UINT32_MAX, &frame))
		add_language_frame(self, frame, 0);
	*stack = self->woven;
	self->woven = native;
}
