/* cmocka, after the headers that it needs. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

void unit_add(struct CMUnitTest test);

#define UNIT_TEST_WITH(name, before, after)                                                        \
	static void name(void **state);                                                            \
	__attribute__((constructor)) static void add_##name(void)                                  \
	{                                                                                          \
		unit_add((struct CMUnitTest)cmocka_unit_test_setup_teardown(name, before, after)); \
	}                                                                                          \
	static void name(void **state)

/* Each begins a test that main() will run; the second, between the file's set_up and tear_down. */
#define UNIT_TEST(name) UNIT_TEST_WITH(name, NULL, NULL)
#define FIXTURE_TEST(name) UNIT_TEST_WITH(name, set_up, tear_down)
