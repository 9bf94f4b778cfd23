/*
 * A running JVM, which is read some time after each sample. By then a method may have been unloaded
 * and another put at its address. So all that is read carries the times for which it is known.
 */
#pragma once

#include "base/intern.h"
#include "language/hotspot/layout.h"

struct hotspot_vm {
	const struct hotspot_build *build;
	struct target_memory *memory;
	uint64_t bias;
	struct hotspot_layout layout;
	struct intern names;
	size_t kept_bytes; /* in the caches of code and methods */

	uint64_t call_stub_return; /* where Java returns to when the JVM itself has called it */
	bool keeps_frames;         /* -XX:+PreserveFramePointer */
	bool has_all_scopes;       /* -XX:+DebugNonSafepoints */

	/* By the samples' clock. Whatever is read for this sample is read after `now`. */
	uint64_t sample_time, now;
	uint64_t anchor, anchor_here; /* one moment by that clock, and by ours */

	/* An epoch lasts while the JVM neither unloads a class nor begins a full collection. */
	uint64_t epoch, epoch_since, epoch_until;
	uint64_t looked_here; /* the last of those by our clock */
	uint32_t collections; /* of any kind, at most, as of `epoch_until` */
	uint32_t counted;     /* those that the JVM has counted */
	uint64_t unloaded_classes_at, collections_at; /* the first may be 0 */
};

/* When an object is known to have been at its address. */
struct tenure {
	uint64_t since, until;
	uint64_t epoch;       /* at `until` */
	uint32_t collections; /* likewise */
};

/* False until the JVM has got far enough to run code of its own making. Needs the layout. */
bool hotspot_vm_start(struct hotspot_vm *vm);

/* Sets the times, for a JVM that has started. */
void hotspot_vm_take_sample(struct hotspot_vm *vm, const struct language_sample *sample);

/* The tenure of what has just been read. If it `displaces` another, that one's; else NULL. */
struct tenure tenure_begin(struct hotspot_vm *vm, const struct tenure *displaced);

/* For what has just been read again, and is the same. */
void tenure_extend(const struct hotspot_vm *vm, struct tenure *tenure);

/* Whether no class can have been unloaded between its end and the sample. */
bool tenure_is_undisturbed(const struct hotspot_vm *vm, const struct tenure *tenure);

/* For what has been freed: whether nothing else can have come and gone in its place since. */
bool tenure_was_the_last(struct hotspot_vm *vm, const struct tenure *tenure);

static inline const char *hotspot_keep_name(struct hotspot_vm *vm, const char *name)
{
	return intern_string(&vm->names, intern_add_string(&vm->names, name));
}

/* A short C string of the JVM's, kept among the names. NULL if it cannot be read. */
const char *hotspot_read_name(struct hotspot_vm *vm, uint64_t address);

/* A copy of the JVM's memory, for the caller to free. NULL if it is unreadable or far too long. */
uint8_t *hotspot_copy(struct hotspot_vm *vm, uint64_t address, uint64_t size);

/* 0 if it cannot be read. */
static inline uint32_t hotspot_u32(struct hotspot_vm *vm, uint64_t address)
{
	uint32_t value;

	return target_read(vm->memory, address, &value, sizeof(value)) ? value : 0;
}

/* A number in HotSpot's compressed streams, whose coding it calls UNSIGNED5. */
uint32_t hotspot_stream_uint(const struct hotspot_vm *vm, struct cursor *in);
