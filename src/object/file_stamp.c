#include "object/file_stamp.h"

#include <endian.h>

#include "base/clock.h"
#include "base/digest.h"

/* Recordings hold the result: never change the formula. */
uint64_t file_stamp(const struct stat *status)
{
	return (timespec_ns(status->st_mtim) ^ (uint64_t)status->st_size << 32) | UINT64_C(1) << 63;
}

struct build_id file_stamp_as_id(uint64_t stamp)
{
	stamp = htole64(stamp);
	return build_id_from(bytes_of(&stamp, sizeof(stamp)));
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
