#include "stack/redactor.h"

#include <ctype.h>
#include <inttypes.h>

enum {
	/* The distance of anything else from the text could tell where that is. */
	LARGEST_TEXT = 64 << 20,
	SMALL_NUMBER = 1 << 20, /* below this, and as far below zero: counts, masks and errors */
	MODULES_BELOW_TEXT = 16 << 20, /* on 32-bit arm */
};

#define X86_64_MODULES UINT64_C(0xffffffffc0000000) /* right after the text's random range */
#define LOWEST_32_BIT_KERNEL (UINT64_C(0x80000000) - MODULES_BELOW_TEXT)
#define USUAL_32_BIT_KERNEL UINT64_C(0xc0000000)

struct redactor {
	struct map numbers;     /* by address */
	struct map text_starts; /* by image */
	struct buf text;
};

struct redactor *redactor_new(void)
{
	return NEW(struct redactor);
}

void redactor_free(struct redactor *redactor)
{
	if (!redactor)
		return;
	map_free(&redactor->numbers);
	map_free(&redactor->text_starts);
	buf_free(&redactor->text);
	free(redactor);
}

/* Every kernel of ours is at the top, under a tag on arm64, except powerpc's. */
static bool is_64_bit_address(uint64_t value)
{
	return (value >> 60 == 0xf && -value > SMALL_NUMBER) || value >> 56 == 0xc0;
}

static bool is_32_bit_address(uint64_t value, uint64_t lowest)
{
	return value >= lowest && value <= UINT32_MAX - SMALL_NUMBER;
}

bool is_kernel_code(const struct code *code, enum cpu_mode mode)
{
	if (code->image)
		return code->image->key.kind == IMAGE_KERNEL ||
		       code->image->key.kind == IMAGE_MODULE;
	if (mode == MODE_KERNEL || mode == MODE_GUEST_KERNEL || mode == MODE_HYPERVISOR)
		return true;
	/* After a skid, a sample of user mode has the kernel's address. */
	return is_64_bit_address(code->offset) ||
	       is_32_bit_address(code->offset, LOWEST_32_BIT_KERNEL);
}

static uint64_t text_start(struct redactor *redactor, struct image *image)
{
	if (!map_find(&redactor->text_starts, (uintptr_t)image))
		map_slot(&redactor->text_starts, (uintptr_t)image)->number =
			kernel_text_start(image);
	return map_find(&redactor->text_starts, (uintptr_t)image)->number;
}

uint64_t redactor_offset(struct redactor *redactor, const struct code *code)
{
	/* Generated code, such as a BPF program's, has a name and lies in no image's text. */
	uint64_t start = code->image && !code->name ? text_start(redactor, code->image) : 0;
	bool leaves_range = start < X86_64_MODULES && code->offset >= X86_64_MODULES;

	return start && !leaves_range && code->offset - start < LARGEST_TEXT ? code->offset - start
									     : 0;
}

void redactor_put_code(struct redactor *redactor, const struct code *code, struct buf *out)
{
	uint64_t offset = redactor_offset(redactor, code);

	if (offset) {
		buf_printf(out, "%s+0x%" PRIx64, code->image->name, offset);
	} else if (code->offset < SMALL_NUMBER) {
		buf_printf(out, "0x%" PRIx64, code->offset);
	} else {
		union map_value *number = map_slot(&redactor->numbers, code->offset);

		if (!number->number)
			number->number = redactor->numbers.count;
		buf_printf(out, "[kernel#%" PRIu64 "]", number->number);
	}
}

/* A print format need not say what is a pointer: it may show one with %p, %lx or %lu. */
static bool read_address(const char *digits, size_t length, bool has_prefix, uint64_t lowest_32_bit,
			 uint64_t *address)
{
	if (length == 16 || length == 8)
		*address = strtoull(digits, NULL, 16);
	else if (!has_prefix && (length == 20 || length == 10) &&
		 strspn(digits, "0123456789") == length)
		*address = strtoull(digits, NULL, 10);
	else
		return false;
	/* A 32-bit kernel's pointer takes the wide form too, if it was widened with its sign. */
	return is_64_bit_address(*address) || is_32_bit_address(*address, lowest_32_bit);
}

static uint64_t lowest_32_bit_address(struct redactor *redactor, const struct recording *recording,
				      struct image *kernel)
{
	if (recording->word_size != 4)
		return UINT64_MAX;
	return kernel && text_start(redactor, kernel) >= USUAL_32_BIT_KERNEL
		       ? USUAL_32_BIT_KERNEL - MODULES_BELOW_TEXT
		       : LOWEST_32_BIT_KERNEL;
}

void redactor_rewrite(struct redactor *redactor, const struct recording *recording,
		      struct image *kernel, struct buf *text)
{
	uint64_t lowest_32_bit = lowest_32_bit_address(redactor, recording, kernel);
	const char *first = buf_string(text), *end = first + text->size, *copied = first;
	struct buf *out = &redactor->text;

	out->size = 0;
	for (const char *at = first; at < end; at++) {
		const char *digits = at;
		struct code code = {.image = kernel};

		while (isxdigit((unsigned char)*at))
			at++;
		bool has_prefix =
			digits - copied >= 2 && digits[-2] == '0' && tolower(digits[-1]) == 'x';

		if (!read_address(digits, (size_t)(at - digits), has_prefix, lowest_32_bit,
				  &code.offset))
			continue;
		buf_put(out, copied, (size_t)(digits - copied) - (has_prefix ? 2 : 0));
		redactor_put_code(redactor, &code, out);
		copied = at;
	}
	if (copied == first)
		return;
	buf_put(out, copied, (size_t)(end - copied));
	text->size = 0;
	buf_put_bytes(text, buf_bytes(out));
}
