#include "language/v8/translations.h"

enum { MOST_INSTRUCTIONS = 1 << 12, LAST_INTERPRETED_OPCODE = 1 };

struct instruction {
	uint8_t opcode;
	uint32_t operands[2]; /* the first ones */
};

typedef VEC(struct instruction) instruction_list;

static struct instruction take_instruction(const struct v8_translation_format *format,
					   struct cursor *in)
{
	struct instruction instruction = {.opcode = cursor_u8(in)};
	size_t opcode_count = strlen(format->operand_counts);

	/* The last opcode repeats some of the basis. It has short forms, with the count in them. */
	if (instruction.opcode >= opcode_count)
		return (struct instruction){(uint8_t)(opcode_count - 1),
					    {instruction.opcode - (uint32_t)opcode_count}};
	for (size_t i = 0; i < (size_t)(format->operand_counts[instruction.opcode] - '0'); i++) {
		uint32_t operand = (uint32_t)cursor_uleb128(in);

		if (i < COUNT_OF(instruction.operands))
			instruction.operands[i] = operand;
	}
	return instruction;
}

static bool is_begin(const struct v8_translation_format *format, struct instruction instruction)
{
	return (uint8_t)(instruction.opcode - format->first_begin_opcode) < 2;
}

/* Fills `list` with what follows a beginning, up to the next one. */
static bool take_body(const struct v8_translation_format *format, struct cursor in,
		      const instruction_list *basis, instruction_list *list)
{
	for (size_t steps = 0; cursor_left(&in); steps++) {
		struct instruction next = take_instruction(format, &in);
		bool repeats = !format->operand_counts[next.opcode + 1];

		if (is_begin(format, next))
			break;
		if (steps > MOST_INSTRUCTIONS ||
		    (repeats && list->count + next.operands[0] > basis->count))
			return false;
		if (!repeats)
			vec_push(list, next);
		for (size_t end = list->count + (repeats ? next.operands[0] : 0), i = list->count;
		     i < end; i++)
			vec_push(list, basis->items[i]);
	}
	return !in.failed;
}

/* A translation starts with the distance back to its basis, or 0 for none. */
static bool decode(const struct v8_translation_format *format, struct bytes all, uint32_t start,
		   instruction_list *list)
{
	struct cursor in = cursor_from(all, start, false);
	struct instruction begin = take_instruction(format, &in);
	struct cursor earlier = cursor_from(all, start - begin.operands[0], false);
	SCOPED_VEC instruction_list basis = {0};

	if (!is_begin(format, begin) || !is_begin(format, take_instruction(format, &earlier)))
		return false;
	return (!begin.operands[0] || take_body(format, earlier, &(instruction_list){0}, &basis)) &&
	       take_body(format, in, &basis, list);
}

/* Its sign is its lowest bit. */
static int32_t signed_operand(uint32_t operand)
{
	return operand & 1 ? -(int32_t)(operand >> 1) : (int32_t)(operand >> 1);
}

size_t v8_translation_frames(const struct v8_translation_format *format, struct bytes all,
			     uint32_t start,
			     struct v8_translated_frame frames[V8_MOST_TRANSLATED_FRAMES])
{
	SCOPED_VEC instruction_list list = {0};
	size_t count = 0;

	if (!decode(format, all, start, &list))
		return 0;
	vec_each(instruction, &list) {
		if (instruction->opcode > LAST_INTERPRETED_OPCODE)
			continue;
		if (count == V8_MOST_TRANSLATED_FRAMES)
			return 0;
		frames[count++] = (struct v8_translated_frame){
			instruction->operands[1] >> 1, signed_operand(instruction->operands[0])};
	}
	return count;
}
