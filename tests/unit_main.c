#include "base/vec.h"
#include "unit/unit.h"

static VEC(struct CMUnitTest) tests;

void unit_add(struct CMUnitTest test)
{
	vec_push(&tests, test);
}

int main(void)
{
	return _cmocka_run_group_tests("tests", tests.items, tests.count, NULL, NULL);
}
