/* Hashes that may be stored, as they are the same on every host. They are not cryptographic. */
#pragma once

#include "base/common.h"

/* Recordings hold the results: never change the formulas. */
uint64_t digest_add(uint64_t digest, struct bytes bytes);
uint64_t digest_add_number(uint64_t digest, uint64_t number);

/* For bytes at the start of a file's mapping: the pages that are read are given back. */
uint64_t digest_of_mapping(struct bytes mapping);
uint64_t digest_of_memory(struct bytes bytes); /* the same number */

/* Compares two mappings in the same thrifty way. */
bool mappings_are_equal(struct bytes a, struct bytes b);
