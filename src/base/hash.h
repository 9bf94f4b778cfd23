/* Fast hashes for tables in memory. They differ between hosts: never store or print one. */
#pragma once

#include "base/common.h"

static inline uint64_t hash_pair(uint64_t a, uint64_t b)
{
	__uint128_t product = (__uint128_t)(a ^ 0x9e3779b97f4a7c15) * (b ^ 0xd6e8feb86659fd93);

	return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

static inline uint64_t hash_u64(uint64_t value)
{
	return hash_pair(value, 0);
}

static inline uint64_t hash_bytes(const void *data, size_t size)
{
	const uint8_t *at = data;
	uint64_t hash = size, words[2] = {0};

	if (size >= 16) {
		for (const uint8_t *last = at + size - 16; at < last; at += 16) {
			memcpy(words, at, 16);
			hash = hash_pair(words[0], words[1] ^ hash);
		}
		memcpy(words, (const uint8_t *)data + size - 16, 16);
	} else if (size >= 8) {
		memcpy(&words[0], at, 8);
		memcpy(&words[1], at + size - 8, 8);
	} else {
		for (size_t i = 0; i < size; i++)
			words[0] = words[0] << 8 | at[i];
	}
	return hash_u64(hash_pair(words[0], words[1] ^ hash));
}
