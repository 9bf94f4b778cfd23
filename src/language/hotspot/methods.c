#include "language/hotspot/methods.h"

#include "language/unicode.h"

enum {
	HEAD_SIZE = 256,
	USUAL_METHOD = 1024,
	LONGEST_SYMBOL = 1024,
	HAS_LINES = 1,
	LONG_PAIR = 0xff,
	INVOKEVIRTUAL = 0xb6,
	INVOKEDYNAMIC = 0xba,
	FAST_INVOKEVFINAL = 0xe3,
	INVOKEHANDLE = 0xe9,
};

/* An agent that redefines a class frees its methods, and no epoch shows that. */
#define LEASE_NS NS_PER_SEC

struct java_class {
	const char *name, *file;
	bool is_permanent;
	struct tenure tenure;
};

void java_methods_free(struct java_methods *methods)
{
	map_free(&methods->by_address);
	map_free_with_values(&methods->classes);
	map_free(&methods->permanent_loaders);
	arena_free(&methods->arena);
	*methods = (struct java_methods){0};
}

static bool still_holds(const struct hotspot_vm *vm, const struct tenure *tenure, bool is_permanent)
{
	return (is_permanent || tenure_is_undisturbed(vm, tenure)) &&
	       (vm->memory->is_gone || vm->sample_time < tenure->until + LEASE_NS);
}

static uint32_t surrogate_at(const uint8_t *bytes)
{
	return bytes[0] == 0xed ? 0xd000 | (bytes[1] & 0x3fu) << 6 | (bytes[2] & 0x3fu) : 0;
}

/* Modified UTF-8 has each half of a surrogate pair as a character of three bytes. */
static void put_modified_utf8(struct buf *text, struct bytes name)
{
	for (const uint8_t *at = name.data, *end = at + name.size; at < end;) {
		if (end - at >= 6 && is_high_surrogate(surrogate_at(at)) &&
		    is_low_surrogate(surrogate_at(at + 3))) {
			put_character(text,
				      join_surrogates(surrogate_at(at), surrogate_at(at + 3)));
			at += 6;
		} else {
			buf_putc(text, (char)*at++);
		}
	}
}

/* Appends the Symbol that `pointer` points at. */
static bool read_symbol(struct hotspot_vm *vm, uint64_t pointer, struct buf *text)
{
	uint8_t copy[LONGEST_SYMBOL];
	uint64_t address = target_word(vm->memory, pointer);
	struct bytes symbol =
		bytes_of(copy, target_read_some(vm->memory, address, copy, sizeof(copy)));
	uint64_t length = member(symbol, vm->layout.symbol.length, 2);
	struct cursor in = cursor_from(symbol, vm->layout.symbol.body, false);
	struct bytes body = cursor_bytes(&in, MIN(length, cursor_left(&in)));

	put_modified_utf8(text, body);
	return body.size && !memchr(body.data, '\0', body.size);
}

static uint64_t pool_entry(const struct hotspot_vm *vm, uint64_t pool, uint64_t index)
{
	return pool + vm->layout.pool.whole + index * sizeof(uint64_t);
}

/* As Java writes it, and without the address that sets a hidden class apart in one run. */
static const char *tidy_class_name(char *name)
{
	char *address = strstr(name, "+0x");

	if (address)
		*address = '\0';
	for (char *slash = name; (slash = strchr(slash, '/'));)
		*slash = '.';
	return name;
}

static uint64_t loader_of(struct hotspot_vm *vm, uint64_t class)
{
	return target_word(vm->memory, class + vm->layout.klass.loader);
}

/* Whether it is one of the JDK's own three, and not one that stands for a single hidden class. */
static bool is_permanent_loader(struct hotspot_vm *vm, uint64_t loader)
{
	const struct hotspot_layout *layout = &vm->layout;
	uint8_t copy[HEAD_SIZE];
	struct bytes head =
		bytes_of(copy, target_read_some(vm->memory, loader, copy, sizeof(copy)));
	/* The tables leave out the loader's own class, which follows the links of the list. */
	uint64_t class_at = layout->loader.next + (vm->build->release >= 21 ? 16 : 8);
	SCOPED_BUF name = {0};

	if (head.size < class_at || member(head, layout->loader.is_for_one_class, 1))
		return false;
	/* The boot loader has no object, but nor has one that was just freed. */
	return loader == loader_of(vm, target_word(vm->memory, layout->at.object_class)) ||
	       (read_symbol(vm, member(head, class_at, 8) + layout->klass.name, &name) &&
		starts_with(buf_string(&name), "jdk/internal/loader/ClassLoaders$"));
}

static bool is_permanent_class(struct java_methods *methods, struct hotspot_vm *vm, uint64_t class)
{
	uint64_t loader = loader_of(vm, class);

	return map_find(&methods->permanent_loaders, loader) ||
	       (is_permanent_loader(vm, loader) && map_slot(&methods->permanent_loaders, loader));
}

static bool read_class(struct java_methods *methods, struct hotspot_vm *vm, uint64_t pool,
		       struct java_class *class)
{
	const struct hotspot_layout *layout = &vm->layout;
	uint8_t copy[HEAD_SIZE];
	struct bytes head = bytes_of(copy, target_read_some(vm->memory, pool, copy, sizeof(copy)));
	uint64_t file_index = member(head, layout->pool.source_file_index, 2);
	uint64_t holder = member(head, layout->pool.holder, 8);
	SCOPED_BUF name = {0};
	SCOPED_BUF file = {0};

	if (!read_symbol(vm, holder + layout->klass.name, &name) ||
	    (file_index && !read_symbol(vm, pool_entry(vm, pool, file_index), &file)))
		return false;
	class->name = hotspot_keep_name(vm, tidy_class_name(buf_string(&name)));
	class->file = hotspot_keep_name(vm, buf_string(&file));
	class->is_permanent = is_permanent_class(methods, vm, holder);
	tenure_extend(vm, &class->tenure);
	return true;
}

/* As it is now, provided that the epoch turns out not to have changed. */
static const struct java_class *find_class(struct java_methods *methods, struct hotspot_vm *vm,
					   uint64_t pool)
{
	struct java_class *class = map_get(&methods->classes, pool), found = {0};

	if (class && still_holds(vm, &class->tenure, class->is_permanent))
		return class;
	if (!read_class(methods, vm, pool, &found))
		return NULL;
	if (!class)
		class = map_slot(&methods->classes, pool)->pointer = NEW(struct java_class);
	*class = found;
	return class;
}

static int32_t read_signed(const struct hotspot_vm *vm, struct cursor *in)
{
	uint32_t value = hotspot_stream_uint(vm, in);

	return (int32_t)(value >> 1 ^ -(value & 1));
}

struct line_entry {
	uint32_t bci, line;
};

static bool next_line(const struct hotspot_vm *vm, struct cursor *in, struct line_entry *entry)
{
	uint8_t pair = cursor_u8(in);

	entry->bci += pair == LONG_PAIR ? (uint32_t)read_signed(vm, in) : pair >> 3u;
	entry->line += pair == LONG_PAIR ? (uint32_t)read_signed(vm, in) : pair & 7u;
	return pair && !in->failed;
}

uint32_t java_method_line(const struct java_method *method, const struct hotspot_vm *vm,
			  uint32_t bci)
{
	struct cursor in = cursor_over(method->lines, false);
	struct line_entry entry = {0}, best = {0};

	/* The entries need not be in order. */
	while (next_line(vm, &in, &entry)) {
		if (entry.bci == bci)
			return entry.line;
		if (entry.bci < bci && entry.bci >= best.bci)
			best = entry;
	}
	return best.line;
}

/* A ConstMethod is followed by its bytecodes, then its lines, then other tables. */
static bool read_lines(struct hotspot_vm *vm, struct java_method *method, struct bytes head,
		       struct buf *lines)
{
	const struct hotspot_layout *layout = &vm->layout;
	uint64_t size = member(head, layout->const_method.size, 4) * sizeof(uint64_t);
	SCOPED_FREE uint8_t *copy =
		size > head.size
			? hotspot_copy(vm, method->bytecodes - layout->const_method.whole, size)
			: NULL;
	struct line_entry entry = {0};

	if (size > head.size && !copy)
		return false;
	struct cursor in = cursor_from(bytes_of(copy ? copy : head.data, size),
				       layout->const_method.whole + method->bytecode_size, false);
	const uint8_t *start = in.at;

	while (next_line(vm, &in, &entry))
		if (!method->function.first_line)
			method->function.first_line = entry.line;
	buf_put(lines, start, (size_t)(in.at - start));
	return true;
}

/* An operand may look like a call, and so does what has not been read. */
static bool may_call(struct cursor bytecodes, uint16_t size)
{
	while (size--) {
		uint8_t code = cursor_u8(&bytecodes);

		if (bytecodes.failed || (code >= INVOKEVIRTUAL && code <= INVOKEDYNAMIC) ||
		    code == FAST_INVOKEVFINAL || code == INVOKEHANDLE)
			return true;
	}
	return false;
}

/* Of a ConstMethod. */
static uint64_t fingerprint_of(const struct hotspot_vm *vm, struct bytes head)
{
	const struct hotspot_layout *layout = &vm->layout;
	uint64_t sizes = member(head, layout->const_method.size, 4) << 16 |
			 member(head, layout->const_method.code_size, 2);

	return hash_pair(member(head, layout->const_method.constants, 8),
			 sizes << 16 | member(head, layout->const_method.name_index, 2));
}

static bool read_method(struct java_methods *methods, struct hotspot_vm *vm, uint64_t address,
			struct java_method *method, struct buf *lines)
{
	const struct hotspot_layout *layout = &vm->layout;
	uint64_t fixed = target_word(vm->memory, address + layout->const_method.of_method);
	uint8_t copy[USUAL_METHOD];
	struct bytes head = bytes_of(copy, target_read_some(vm->memory, fixed, copy, sizeof(copy)));
	uint64_t pool = member(head, layout->const_method.constants, 8);
	uint64_t name_index = member(head, layout->const_method.name_index, 2);
	const struct java_class *class = pool ? find_class(methods, vm, pool) : NULL;
	SCOPED_BUF name = {0};

	if (!class)
		return false;
	buf_printf(&name, "%s.", class->name);
	if (!read_symbol(vm, pool_entry(vm, pool, name_index), &name))
		return false;
	*method = (struct java_method){
		{LANGUAGE_FUNCTION, hotspot_keep_name(vm, buf_string(&name)), .file = class->file},
		.bytecodes = fixed + layout->const_method.whole,
		.bytecode_size = (uint16_t)member(head, layout->const_method.code_size, 2),
		.is_permanent = class->is_permanent,
		.fingerprint = fingerprint_of(vm, head),
	};
	method->may_call = may_call(cursor_from(head, layout->const_method.whole, false),
				    method->bytecode_size);
	return !(member(head, layout->const_method.flags, 2) & HAS_LINES) ||
	       read_lines(vm, method, head, lines);
}

static bool is_same(const struct java_method *a, const struct java_method *b)
{
	return a->function.name == b->function.name && a->function.file == b->function.file &&
	       a->bytecodes == b->bytecodes && bytes_equal(a->lines, b->lines);
}

static struct java_method *look_again(struct java_methods *methods, struct hotspot_vm *vm,
				      uint64_t address, struct java_method *known)
{
	uint64_t epoch = vm->epoch;
	struct java_method found;
	SCOPED_BUF lines = {0};

	if (!read_method(methods, vm, address, &found, &lines))
		return NULL;
	found.lines = buf_bytes(&lines);
	bool is_known = known && is_same(known, &found);

	/* Without a count of the unloaded classes, only another method's being there tells. */
	found.tenure = tenure_begin(
		vm, known && !is_known && !vm->unloaded_classes_at ? &known->tenure : NULL);
	/* It may be half one method and half another. */
	if (vm->epoch != epoch)
		return NULL;
	if (is_known) {
		/* Two collections can bring a class back to its place, with another in between. */
		if (known->is_permanent || vm->collections - known->tenure.collections <= 1)
			found.tenure.since = known->tenure.since;
		known->tenure = found.tenure;
		return known;
	}
	found.lines = arena_copy_bytes(&methods->arena, found.lines);
	vm->kept_bytes += sizeof(found) + lines.size + strlen(found.function.name);
	return map_slot(&methods->by_address, address)->pointer =
		       arena_copy(&methods->arena, &found, sizeof(found));
}

/* One read is enough to renew the lease of a method whose class has not been unloaded. */
static bool is_still_there(struct hotspot_vm *vm, struct java_method *method)
{
	uint8_t copy[HEAD_SIZE];
	const uint64_t size = MIN(vm->layout.const_method.whole, sizeof(copy));

	if (vm->sample_time <= method->tenure.until ||
	    still_holds(vm, &method->tenure, method->is_permanent))
		return true;
	if (!(method->is_permanent || tenure_is_undisturbed(vm, &method->tenure)) ||
	    !target_read(vm->memory, method->bytecodes - size, copy, size) ||
	    fingerprint_of(vm, bytes_of(copy, size)) != method->fingerprint)
		return false;
	tenure_extend(vm, &method->tenure);
	return true;
}

const struct java_method *java_method_find(struct java_methods *methods, struct hotspot_vm *vm,
					   uint64_t address)
{
	struct java_method *method = map_get(&methods->by_address, address);

	if (!method || !is_still_there(vm, method)) {
		struct java_method *known = method;
		uint64_t epoch = vm->epoch;

		method = look_again(methods, vm, address, known);
		if (!method && vm->epoch != epoch)
			method = look_again(methods, vm, address, known);
	}
	return method && method->tenure.since <= vm->sample_time ? method : NULL;
}
