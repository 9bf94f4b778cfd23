#include "base/input.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/decompress.h"
#include "base/file.h"

enum { STEP = 256 << 10, CODEC_MAGIC_SIZE = 6 };

static ssize_t descriptor_read(void *context, void *into, size_t size)
{
	return read((int)(intptr_t)context, into, size);
}

static void descriptor_close(void *context)
{
	close((int)(intptr_t)context);
}

/* The stream of what another input holds in compressed form. */
struct unpacker {
	struct input packed;
	struct decompressor *decompressor;
	struct buf chunk;    /* read from a packed stream */
	struct bytes unread; /* of `chunk`, or of the packed file */
	struct buf output;
	uint64_t packed_size, unpacked_size;
	const char *damage;
};

static ssize_t unpacker_refill(struct unpacker *unpacker)
{
	if (!unpacker->packed.read)
		return 0;
	ssize_t got = input_read(&unpacker->packed, buf_reserve(&unpacker->chunk, STEP), STEP);

	if (got > 0) {
		unpacker->unread = bytes_of(unpacker->chunk.data, (size_t)got);
		unpacker->packed_size += (uint64_t)got;
	}
	return got;
}

static ssize_t unpacker_read(void *context, void *into, size_t size)
{
	struct unpacker *unpacker = context;

	while (!unpacker->damage) {
		size_t unread = unpacker->unread.size;

		unpacker->output.size = 0;
		enum decompress_status status = decompressor_run(
			unpacker->decompressor, &unpacker->unread, &unpacker->output, size);

		unpacker->unpacked_size += unpacker->output.size;
		if (status == DECOMPRESS_CORRUPT)
			unpacker->damage = "the compressed file is damaged";
		else if (unpacker->unpacked_size > input_unpacked_limit(unpacker->packed_size))
			unpacker->damage =
				"it unpacks to over 5000 times its size, which is the limit";
		if (unpacker->output.size) {
			memcpy(into, unpacker->output.data, unpacker->output.size);
			return (ssize_t)unpacker->output.size;
		}
		if (unpacker->damage || unpacker->unread.size != unread)
			continue;
		ssize_t got = unread ? 0 : unpacker_refill(unpacker);

		if (got < 0 || (got == 0 && status == DECOMPRESS_FRAME_END))
			return got;
		if (got == 0)
			unpacker->damage = "the compressed file is cut short";
	}
	return 0;
}

static void unpacker_close(void *context)
{
	struct unpacker *unpacker = context;

	input_close(&unpacker->packed);
	decompressor_free(unpacker->decompressor);
	buf_free(&unpacker->chunk);
	buf_free(&unpacker->output);
	free(unpacker);
}

static void unpack_if_compressed(struct input *input)
{
	enum codec codec = codec_detect(input_peek(input, CODEC_MAGIC_SIZE));

	if (codec == CODEC_NONE)
		return;
	struct unpacker *unpacker = NEW(struct unpacker);

	unpacker->packed = *input;
	unpacker->decompressor = decompressor_new(codec);
	unpacker->unread = input->whole;
	unpacker->packed_size = input->whole.size;
	*input = (struct input){.path = input->path,
				.read = unpacker_read,
				.context = unpacker,
				.close = unpacker_close};
}

bool input_open(struct input *input, const char *path, struct error *err)
{
	bool is_stdin = streq(path, "-");
	struct stat status;

	*input = (struct input){.path = is_stdin ? "standard input" : path};
	SCOPED_FD fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
				: open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	if (fd < 0 || fstat(fd, &status) != 0)
		return error_errno(err, "cannot open %s", input->path);
	if (S_ISDIR(status.st_mode))
		return error_set(err, "%s is a directory; name a recording in it", input->path);
	if (isatty(fd))
		return error_set(err, "%s is a terminal; pipe a recording in or name a file",
				 input->path);
	if (S_ISREG(status.st_mode) && file_map(fd, &input->whole)) {
		input->mapped = true;
	} else {
		input->is_too_large = S_ISREG(status.st_mode) && errno == ENOMEM;
		input->read = descriptor_read;
		input->close = descriptor_close;
		input->context = (void *)(intptr_t)fd;
		fd = -1;
	}
	unpack_if_compressed(input);
	input->file = status;
	return true;
}

static ssize_t read_nothing(void *context, void *into, size_t size)
{
	(void)context, (void)into, (void)size;
	return 0;
}

struct input input_of_blocks(const char *path, struct block_lender lender)
{
	return (struct input){.path = path, .read = read_nothing, .lender = lender};
}

static ssize_t read_fresh(struct input *input, void *into, size_t size)
{
	ssize_t got;

	do
		got = input->read(input->context, into, size);
	while (got < 0 && errno == EINTR);
	if (input->read == unpacker_read) {
		const struct unpacker *unpacker = input->context;

		input->packed_size = unpacker->packed_size;
		input->damage = got ? NULL : unpacker->damage;
	}
	return got;
}

struct bytes input_peek(struct input *input, size_t size)
{
	if (!input->read)
		return bytes_of(input->whole.data, MIN(size, input->whole.size));
	while (input->head.size < size) {
		size_t wanted = size - input->head.size;
		ssize_t got = read_fresh(input, buf_reserve(&input->head, wanted), wanted);

		if (got > 0)
			input->head.size += (size_t)got;
		else if (got == 0 || errno != EAGAIN)
			break;
	}
	return bytes_of(input->head.data, MIN(size, input->head.size));
}

ssize_t input_read(struct input *input, void *into, size_t size)
{
	struct buf *head = &input->head;

	if (!head->size)
		return read_fresh(input, into, size);
	size = MIN(size, head->size);
	memcpy(into, head->data, size);
	head->size -= size;
	memmove(head->data, head->data + size, head->size);
	return (ssize_t)size;
}

static bool refuse_mapping(const struct input *input, int cause, struct error *err)
{
	errno = cause;
	return error_errno(err, "cannot map %s%s", input->path,
			   cause == ENOMEM ? " (ulimit -v and vm.max_map_count set limits)" : "");
}

bool input_make_whole(struct input *input, struct error *err)
{
	if (!input->read)
		return true;
	if (input->is_too_large)
		return refuse_mapping(input, ENOMEM, err);
	SCOPED_FREE char *chunk = xmalloc(STEP);
	SCOPED_FD fd = file_open_scratch();
	struct bytes whole;
	bool stored = fd >= 0;

	for (ssize_t got; stored && (got = input_read(input, chunk, STEP)) != 0;) {
		if (got > 0)
			stored = file_write_all(fd, chunk, (size_t)got);
		else if (errno != EAGAIN)
			return error_errno(err, "cannot read %s", input->path);
	}
	if (!stored)
		return error_errno(err, "cannot keep a temporary copy of %s (TMPDIR says where)",
				   input->path);
	if (!file_map(fd, &whole))
		return refuse_mapping(input, errno, err);
	struct input copy = {.path = input->path,
			     .whole = whole,
			     .mapped = true,
			     .damage = input->damage,
			     .packed_size = input->packed_size};

	input_close(input);
	*input = copy;
	return true;
}

void input_release(const struct input *input, size_t offset, size_t size, struct paging *later)
{
	size_t page = (size_t)getpagesize();
	size_t start = offset / page * page, end = (offset + size) / page * page;

	if (!input->mapped || start >= end)
		return;
	if (later)
		vec_push(&later->passed, bytes_of(input->whole.data + start, end - start));
	else
		pages_release(bytes_of(input->whole.data + start, end - start));
}

void input_close(struct input *input)
{
	if (input->mapped && !input->is_borrowed)
		file_unmap(&input->whole);
	if (input->close)
		input->close(input->context);
	buf_free(&input->head);
	*input = (struct input){.path = input->path};
}
