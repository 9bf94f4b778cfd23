/* One image for all the recordings of a session that have the same code, such as a day's parts. */
#include "base/digest.h"
#include "object/file_stamp.h"
#include "object/image_state.h"
#include "object/origin.h"

static uint64_t add_text(uint64_t digest, const char *text)
{
	return digest_add(digest, bytes_of_string(text ? text : ""));
}

/* Equal for the recordings of one boot. */
static uint64_t digest_machine(struct image_store *store)
{
	const struct image_search *search = &store->search;
	const struct bytes parts[] = {search->boot_id, search->kallsyms, search->vdso};

	if (store->machine_digest)
		return store->machine_digest;
	uint64_t digest =
		add_text(add_text(search->elf_machine, search->hostname), search->os_release);

	for (size_t i = 0; i < COUNT_OF(parts); i++)
		digest = digest_add(digest, parts[i]);
	return store->machine_digest = digest;
}

/* What a search for a file without a fingerprint goes by. False if that cannot be summed up. */
static bool put_origin(struct buf *out, struct image_store *store, const struct image_key *key,
		       bool has_names)
{
	const struct image_search *search = &store->search;
	bool is_stamped = is_file_stamp(key->inode_generation),
	     is_here = origin_is_this_host(search);

	/* Mapped but not sampled, so nothing but its build id is known. */
	if (key->build_id.size && origin_tag(key)) {
		buf_putc(out, (char)(origin_tag(key) == FILE_TAG_TOO_LATE));
		return !has_names;
	}
	enum origin_age age = is_stamped ? ORIGIN_IS_OLDER : origin_age(search, key->path);
	bool is_this_release = origin_is_this_release(search);
	bool verdicts[] = {is_here, is_this_release, search->ids_read_after_exit, search->by_sonde};
	uint16_t numbers[] = {age, search->elf_machine};
	uint64_t inode[] = {key->device, key->inode, key->inode_generation};

	buf_put(out, verdicts, sizeof(verdicts));
	buf_put(out, numbers, sizeof(numbers));
	if (is_here || !key->build_id.size)
		buf_put(out, inode, sizeof(inode));

	/* A file that has changed since may have been another twin in each recording. */
	return !has_names || age == ORIGIN_IS_OLDER || age == ORIGIN_IS_ABSENT;
}

/* False if the image is the recording's alone. */
static bool put_sameness(struct buf *out, struct image_store *store, const struct image_key *key,
			 const struct carried_names *names)
{
	buf_putc(out, (char)key->kind);
	buf_put(out, key->build_id.bytes, BUILD_ID_MAX);
	buf_put(out, key->path, strlen(key->path) + 1);
	if (key->kind != IMAGE_FILE) {
		uint64_t place[] = {digest_machine(store), key->anchor_address};

		buf_put(out, place, sizeof(place));
		return key->kind != IMAGE_ANONYMOUS;
	}
	if (!names || !names->fingerprint.code)
		return put_origin(out, store, key, names);
	const struct fingerprint *known = &names->fingerprint;
	uint64_t contents[] = {known->layout, known->code, known->debug, known->names};

	buf_put(out, contents, sizeof(contents));
	return key->build_id.size || put_origin(out, store, key, names);
}

/* The kernel, for one, gives the addresses of code that has left to other code. */
static bool names_clash(struct carried_names *shared, const struct carried_names *own)
{
	const struct symbol_table *known = carried_table(shared, CARRIED_NAMES);

	vec_each(symbol, &own->tables[CARRIED_NAMES].symbols) {
		const struct symbol *other = symbol_table_find(known, symbol->start);

		if (other && other->start == symbol->start && !streq(other->name, symbol->name))
			return true;
	}
	return false;
}

static void merge_table(struct carried_names *shared, const struct carried_names *own,
			enum carried_kind kind)
{
	const struct symbol_table *known = carried_table(shared, kind);
	VEC(struct symbol) lacking = {0};

	vec_each(symbol, &own->tables[kind].symbols) {
		const struct symbol *other = symbol_table_find(known, symbol->start);

		if (!other || other->start != symbol->start)
			vec_push(&lacking, *symbol);
	}
	vec_each(symbol, &lacking)
		carried_add_symbol(shared, symbol->start, symbol->size, symbol->name);
	vec_free(&lacking);
}

static bool has_fact(const struct image_fact *latest, struct bytes data)
{
	while (latest && !bytes_equal(latest->data, data))
		latest = latest->earlier;
	return latest;
}

static void merge_facts(struct image_store *owner, struct carried_names *shared,
			const struct carried_names *own)
{
	VEC(struct bytes) latest_first = {0};

	for (struct map_entry *entry = NULL; (entry = map_next(&own->facts, entry));) {
		for (const struct image_fact *fact = entry->value.pointer; fact;
		     fact = fact->earlier)
			if (!has_fact(map_get(&shared->facts, entry->key), fact->data))
				vec_push(&latest_first, fact->data);
		shared_map_add(&owner->fact_offsets, entry->key, owner);
		while (latest_first.count)
			carried_add_fact(shared, entry->key,
					 latest_first.items[--latest_first.count]);
	}
	vec_free(&latest_first);
}

/* Gives a shared image what another recording carries for it, unless the two disagree. */
static bool merge(struct image *image, const struct carried_names *own)
{
	struct image_store *owner = image->state->store;
	struct build_id id = image_names_id(image, &image->key.build_id);

	HOLD(&owner->lock);
	struct carried_names *shared = carried_slot(owner, image->key.path, &id);

	if (names_clash(shared, own))
		return false;
	merge_table(shared, own, CARRIED_NAMES);
	merge_table(shared, own, CARRIED_BOUNDS);
	merge_facts(owner, shared, own);
	if (!shared->fingerprint.whole)
		shared->fingerprint.whole = own->fingerprint.whole;
	return true;
}

struct image *image_share(struct image_store *store, const struct image_key *key)
{
	struct image_store *first = store->first;
	HOLD(&store->lock); /* before that of an earlier store */
	const struct carried_names *names = carried_find(store, key);
	SCOPED_BUF sameness = {0};

	if (!store->shares || !put_sameness(&sameness, store, key, names))
		return image_new(store, key);
	uint32_t id = intern_add(&first->shared_keys, sameness.data, sameness.size);
	struct image **shared = vec_slot(&first->shared, id);

	if (!*shared || (*shared)->state->store == store || (names && !merge(*shared, names)))
		*shared = image_new(store, key);
	return *shared;
}

void image_store_share(struct image_store *store, struct image_store *first)
{
	store->first = first;
	store->shares = !store->search.names_come_late;
	first->shares = !first->search.names_come_late;
}
