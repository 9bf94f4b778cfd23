#include "object/file_stamp.h"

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
