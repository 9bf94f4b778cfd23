/* Numbers and lists as users type them. Each function takes the whole string or fails. */
#pragma once

#include "base/vec.h"

/* Decimal, or hexadecimal after 0x. */
bool parse_u64(const char *text, uint64_t *value);
bool parse_double(const char *text, double *value);

/* Bytes, with an optional B, K, M or G. */
bool parse_size(const char *text, uint64_t *bytes);

/* A decimal number with ns, us, ms, s, m, h or d; without a unit it counts `default_unit_ns`. */
bool parse_duration(const char *text, uint64_t default_unit_ns, uint64_t *ns);

/* Where the word is in the array, which may have NULLs; or -1. */
#define FIND_WORD(word, array) find_word(word, array, COUNT_OF(array))
int find_word(const char *word, const char *const *words, size_t count);

typedef VEC(uint32_t) number_list;

/* Appends the members of a list such as "0,2-5". */
bool parse_number_list(const char *text, number_list *numbers);
bool number_list_has(const number_list *list, uint32_t number);
void number_list_sort(number_list *list);

typedef VEC(char *) string_list;

#define string_list_printf(list, ...) vec_push(list, xasprintf(__VA_ARGS__))

/* Appends a copy of each non-empty part of `text` between any of the `separators`. */
void string_list_split(string_list *list, const char *text, const char *separators);
bool string_list_has(const string_list *list, const char *string);
void string_list_free(string_list *list);
#define SCOPED_STRING_LIST SCOPED(string_list_free) string_list
