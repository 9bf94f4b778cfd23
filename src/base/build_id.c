#include "base/build_id.h"

#include <stdio.h>

struct build_id build_id_from(struct bytes bytes)
{
	struct build_id id = {.size = (uint8_t)MIN(bytes.size, BUILD_ID_MAX)};

	if (id.size)
		memcpy(id.bytes, bytes.data, id.size);
	return id;
}

const char *build_id_text(const struct build_id *id, char text[static BUILD_ID_TEXT_SIZE])
{
	text[0] = '\0';
	for (size_t i = 0; i < id->size; i++)
		snprintf(text + 2 * i, 3, "%02x", id->bytes[i]);
	return text;
}
