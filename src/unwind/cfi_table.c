/* Finds and parses the entries of .eh_frame and .debug_frame. */
#include <dwarf.h>

#include "unwind/cfi.h"

enum { HEADER_ITEM_SIZE = 8 };

uint64_t cfi_read_pointer(const struct cfi_section *section, struct cursor *in, uint8_t encoding)
{
	static const uint8_t sizes[8] = {[DW_EH_PE_udata2] = 2, 4, 8};
	uint64_t here = section->address + (uint64_t)(in->at - section->bytes.data), value = 0;
	unsigned format = encoding & 7, base = encoding & 0x70;
	size_t size = format == DW_EH_PE_absptr ? section->arch->word_size : sizes[format];
	bool is_signed = encoding & DW_EH_PE_signed;

	if (format == DW_EH_PE_uleb128)
		value = is_signed ? (uint64_t)cursor_sleb128(in) : cursor_uleb128(in);
	else if (!size)
		cursor_fail(in);
	else if (is_signed)
		value = (uint64_t)sign_extend(cursor_uint(in, size), (unsigned)size * 8);
	else
		value = cursor_uint(in, size);

	if (base == DW_EH_PE_pcrel)
		value += here;
	else if (base != DW_EH_PE_absptr)
		cursor_fail(in);
	return section->arch->word_size == 4 ? (uint32_t)value : value;
}

/* What both kinds of entry begin with. */
struct record {
	struct cursor body;
	uint64_t next; /* the offset of the next record */
	bool is_common;
	uint64_t common_offset;
};

static bool read_record(const struct cfi_section *section, uint64_t offset, struct record *record)
{
	struct cursor in = cursor_over(section->bytes, section->big_endian);
	size_t id_size = 4;

	cursor_skip(&in, offset);
	uint64_t length = cursor_u32(&in);

	if (length == UINT32_MAX) {
		length = cursor_u64(&in);
		id_size = section->is_debug_frame ? 8 : 4;
	}
	uint64_t id_offset = section->bytes.size - cursor_left(&in);

	record->body = cursor_take(&in, length);
	record->next = id_offset + length;
	uint64_t id = cursor_uint(&record->body, id_size);

	if (section->is_debug_frame) {
		record->is_common = id == (id_size == 8 ? UINT64_MAX : UINT32_MAX);
		record->common_offset = id;
	} else {
		record->is_common = id == 0;
		record->common_offset = id_offset - id;
	}
	return !record->body.failed;
}

static void read_augmentation(const char *letters, struct cursor data, struct cfi_entry *entry)
{
	for (; *letters; letters++) {
		if (*letters == 'R')
			entry->pointer_encoding = cursor_u8(&data);
		else if (*letters == 'L')
			cursor_skip(&data, 1);
		else if (*letters == 'P')
			cfi_read_pointer(entry->section, &data, cursor_u8(&data) & 0x0f);
		else if (*letters == 'S')
			entry->is_signal = true;
	}
}

static bool read_common(uint64_t offset, struct cfi_entry *entry)
{
	struct record record;
	struct cursor *in = &record.body;

	if (!read_record(entry->section, offset, &record) || !record.is_common)
		return false;
	uint8_t version = cursor_u8(in);
	const char *augmentation = cursor_string(in);

	if (version >= 4)
		cursor_skip(in, 2); /* the sizes of an address and of a segment */
	entry->code_factor = cursor_uleb128(in);
	entry->data_factor = cursor_sleb128(in);
	entry->ra_column = version == 1 ? cursor_u8(in) : cursor_uleb128(in);
	entry->has_augmentation_data = augmentation[0] == 'z';
	if (entry->has_augmentation_data)
		read_augmentation(augmentation + 1, cursor_take(in, cursor_uleb128(in)), entry);
	else if (streq(augmentation, "S"))
		entry->is_signal = true;
	else if (augmentation[0])
		return false;
	entry->common_program = cursor_rest(in);
	return !in->failed;
}

static bool read_entry(const struct cfi_section *section, struct record *record,
		       struct cfi_entry *entry)
{
	struct cursor *in = &record->body;

	*entry = (struct cfi_entry){.section = section};
	if (record->is_common || !read_common(record->common_offset, entry))
		return false;
	entry->start = cfi_read_pointer(section, in, entry->pointer_encoding);
	entry->end = entry->start + cfi_read_pointer(section, in, entry->pointer_encoding & 0x0f);
	if (entry->has_augmentation_data)
		cursor_skip(in, cursor_uleb128(in));
	entry->program = cursor_rest(in);
	return !in->failed;
}

static int compare_items(const void *a, const void *b)
{
	return COMPARE(((const struct cfi_index_item *)a)->start,
		       ((const struct cfi_index_item *)b)->start);
}

static void build_index(struct cfi_table *table)
{
	struct record record;
	struct cfi_entry entry;

	/* Functions that the linker dropped keep their entries, with address zero. */
	for (uint64_t offset = 0; read_record(&table->section, offset, &record);
	     offset = record.next)
		if (read_entry(&table->section, &record, &entry) && entry.start &&
		    entry.end > entry.start)
			vec_push(&table->index, (struct cfi_index_item){entry.start, offset});
	vec_sort(&table->index, compare_items);
}

/* Returns the address of .eh_frame, and the search table if it has the usual encoding. */
static uint64_t read_header(const struct cfi_section *header, struct bytes *search_table)
{
	struct cursor in = cursor_over(header->bytes, header->big_endian);
	uint8_t version = cursor_u8(&in), target_encoding = cursor_u8(&in);
	uint8_t count_encoding = cursor_u8(&in), table_encoding = cursor_u8(&in);

	if (in.failed || version != 1)
		return 0;
	uint64_t target = cfi_read_pointer(header, &in, target_encoding);

	if (table_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4))
		*search_table = cursor_array(&in, cfi_read_pointer(header, &in, count_encoding),
					     HEADER_ITEM_SIZE);
	return target;
}

uint64_t cfi_header_target(const struct cfi_section *header)
{
	struct bytes search_table;

	return read_header(header, &search_table);
}

void cfi_table_init(struct cfi_table *table, const struct cfi_section *section, struct bytes header,
		    uint64_t header_address)
{
	struct cfi_section header_section = *section;

	*table = (struct cfi_table){.section = *section, .header_address = header_address};
	header_section.bytes = header;
	header_section.address = header_address;
	read_header(&header_section, &table->header_table);
	if (!table->header_table.size)
		build_index(table);
}

void cfi_table_load_eh_frame(struct cfi_table *table, struct elf_file *file,
			     const struct arch *arch)
{
	const struct elf_segment *segment = elf_file_segment(file, PT_GNU_EH_FRAME);
	struct elf_section *section = elf_file_section(file, ".eh_frame");
	struct cfi_section header = {.big_endian = file->big_endian, .arch = arch}, frames = header;

	if (!section && !segment)
		return;
	if (segment) {
		header.bytes = elf_file_bytes_at(file, segment->address);
		header.address = segment->address;
	}
	frames.address = section ? section->address : cfi_header_target(&header);
	frames.bytes = section ? elf_section_bytes(file, section)
			       : elf_file_bytes_at(file, frames.address);
	cfi_table_init(table, &frames, header.bytes, header.address);
}

void cfi_table_free(struct cfi_table *table)
{
	vec_free(&table->index);
}

static struct cfi_index_item item_at(const struct cfi_table *table, size_t index)
{
	if (!table->header_table.size)
		return table->index.items[index];

	const uint8_t *at = table->header_table.data + index * HEADER_ITEM_SIZE;
	int32_t start = (int32_t)load_u32(at, table->section.big_endian);
	int32_t entry = (int32_t)load_u32(at + 4, table->section.big_endian);

	return (struct cfi_index_item){table->header_address + start,
				       table->header_address + entry - table->section.address};
}

static size_t item_count(const struct cfi_table *table)
{
	return table->header_table.size / HEADER_ITEM_SIZE + table->index.count;
}

static size_t items_up_to(const struct cfi_table *table, uint64_t address)
{
	return COUNT_LEADING(i, item_count(table), item_at(table, i).start <= address);
}

uint64_t cfi_table_next(const struct cfi_table *table, uint64_t address)
{
	size_t next = items_up_to(table, address);

	return next < item_count(table) ? item_at(table, next).start : UINT64_MAX;
}

bool cfi_table_find(const struct cfi_table *table, uint64_t address, struct cfi_entry *entry)
{
	size_t low = items_up_to(table, address);
	struct record record;

	return low && read_record(&table->section, item_at(table, low - 1).offset, &record) &&
	       read_entry(&table->section, &record, entry) && entry->start <= address &&
	       address < entry->end;
}
