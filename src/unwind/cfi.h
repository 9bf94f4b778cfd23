/*
 * DWARF call-frame information: finds a function's entry in .eh_frame or .debug_frame, and runs
 * its program to give rows. Addresses are link-time addresses. The section's bytes are borrowed.
 */
#pragma once

#include "arch/arch.h"
#include "object/elf_file.h"

enum cfi_how {
	CFI_SAME,
	CFI_UNDEFINED,
	CFI_AT_OFFSET,   /* saved at CFA + offset */
	CFI_IS_OFFSET,   /* equal to CFA + offset */
	CFI_IN_REGISTER, /* equal to base + offset */
	CFI_AT_EXPRESSION,
	CFI_IS_EXPRESSION,
};

/* How to get one register of the caller. It has no padding, so that it can be interned. */
struct cfi_rule {
	int64_t offset;
	const uint8_t *expression;
	uint32_t expression_size;
	uint16_t how;
	uint8_t base, slot;
};

static inline bool cfi_is_near(const struct cfi_rule *rule)
{
	return rule->how == CFI_AT_OFFSET && rule->offset == (int16_t)rule->offset;
}

struct cfi_row {
	struct cfi_rule cfa; /* the caller's stack pointer: CFI_IN_REGISTER or CFI_IS_EXPRESSION */
	struct cfi_rule regs[SLOT_COUNT];
	uint8_t ra; /* the slot of the return address */
	bool is_signal;
};

struct cfi_section {
	struct bytes bytes;
	uint64_t address;
	bool is_debug_frame, big_endian;
	const struct arch *arch;
};

/* One function: its frame description entry, with the common entry that it refers to. */
struct cfi_entry {
	const struct cfi_section *section;
	uint64_t start, end;
	struct bytes common_program, program;
	uint64_t code_factor, ra_column;
	int64_t data_factor;
	uint8_t pointer_encoding;
	bool is_signal, has_augmentation_data;
};

struct cfi_index_item {
	uint64_t start, offset;
};

/* All zeroes is empty. */
struct cfi_table {
	struct cfi_section section;

	/* The linker's sorted table, or else one of our own. */
	struct bytes header_table;
	uint64_t header_address;
	VEC(struct cfi_index_item) index;
};

/* `header` is .eh_frame_hdr, and may be empty. */
void cfi_table_init(struct cfi_table *table, const struct cfi_section *section, struct bytes header,
		    uint64_t header_address);

/* Leaves the table as it is if the file has no .eh_frame. */
void cfi_table_load_eh_frame(struct cfi_table *table, struct elf_file *file,
			     const struct arch *arch);
void cfi_table_free(struct cfi_table *table);
bool cfi_table_find(const struct cfi_table *table, uint64_t address, struct cfi_entry *entry);

/* The start of the first function after `address`, or UINT64_MAX. */
uint64_t cfi_table_next(const struct cfi_table *table, uint64_t address);

/* Where .eh_frame is according to .eh_frame_hdr, for files without section headers. */
uint64_t cfi_header_target(const struct cfi_section *header);

/* Reads an address from a cursor over the section, and fails the cursor if it cannot. */
uint64_t cfi_read_pointer(const struct cfi_section *section, struct cursor *in, uint8_t encoding);

/* Gets each row with the end of its addresses, in order. */
typedef void cfi_row_fn(void *context, const struct cfi_row *row, uint64_t end);

/* False if the program is damaged. */
bool cfi_each_row(const struct cfi_entry *entry, cfi_row_fn *visit, void *context);
bool cfi_row_at(const struct cfi_entry *entry, uint64_t address, struct cfi_row *row);

/* What an expression may ask about the frame. */
struct cfi_machine {
	const struct arch *arch;
	bool big_endian;
	bool (*get_register)(void *context, uint64_t column, uint64_t *value);
	bool (*read_word)(void *context, uint64_t address, uint64_t *value);
	void *context;
};

/* `cfa`, unless it is NULL, starts on the expression's stack. */
bool cfi_evaluate(const struct cfi_machine *machine, const struct cfi_rule *rule,
		  const uint64_t *cfa, uint64_t *result);

/*
 * The exception tables of 32-bit arm, .ARM.exidx and .ARM.extab, which are all that most of its
 * libraries have. They describe a function's finished frame, not its prologue or epilogue.
 * False if the file has no such tables, or they do not tell how to leave this address.
 */
bool exidx_row_at(const struct elf_file *file, uint64_t address, struct cfi_row *row);
