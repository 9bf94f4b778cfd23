#include "object/file_stamp.h"

#include "base/clock.h"
#include "base/digest.h"

/* Recordings hold the result: never change the formula. */
uint64_t file_stamp(const struct stat *status)
{
	uint64_t changed_ns =
		(uint64_t)status->st_mtim.tv_sec * NS_PER_SEC + (uint64_t)status->st_mtim.tv_nsec;

	return (changed_ns ^ (uint64_t)status->st_size << 32) | UINT64_C(1) << 63;
}

struct build_id file_stamp_as_id(uint64_t stamp)
{
	struct build_id id = {.size = sizeof(stamp)};

	for (size_t i = 0; i < sizeof(stamp); i++)
		id.bytes[i] = (uint8_t)(stamp >> 8 * i);
	return id;
}

uint32_t file_tag(uint64_t digest)
{
	return (uint32_t)(1 + digest % (FILE_TAG_TOO_LATE - 1));
}

uint64_t file_status_digest(const struct stat *status)
{
	return digest_add_number(digest_add_number(status->st_ino, file_stamp(status)),
				 timespec_ns(status->st_ctim));
}
