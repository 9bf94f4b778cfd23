/* Network addresses as %pM and %pI print them. Each is false if `bytes` are too few. */
#pragma once

#include "base/buf.h"

bool network_put_mac(struct bytes bytes, const char *extension, struct buf *out);
bool network_put_ip(struct bytes bytes, const char *extension, bool big_endian, struct buf *out);
