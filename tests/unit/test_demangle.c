#include "symbol/demangle.h"
#include "unit.h"

static void expect(const char *mangled, enum demangle_form form, const char *shown)
{
	SCOPED_BUF text = {0};

	assert_int_equal(demangle(&text, mangled, form), *shown != '\0');
	assert_string_equal(buf_string(&text), shown);
}

static void suffixes_go_but_plt_stays(void **state)
{
	expect("_ZN3geo4loadEi.isra.0.cold", DEMANGLE_SIGNATURE, "geo::load(int)");
	expect("_Z5solveIfEiT_", DEMANGLE_SIGNATURE, "solve<float>(float)");
	expect("_Znwm@plt", DEMANGLE_NAME, "operator new@plt");
	expect("_ZN17have_a_long_name_4a..b17h0123456789abcdefE.llvm.77", DEMANGLE_NAME,
	       "have_a_long_name_::a::b");
	expect("_RNvCs1_6shapes5inner.llvm.77", DEMANGLE_NAME, "shapes::inner");
	expect("_Zero", DEMANGLE_NAME, "");
}

static void endless_names_are_left_mangled(void **state)
{
	SCOPED_BUF name = {0};

	/* Each argument is a pair of the one before. */
	buf_puts(&name, "_Z1f1pIiiE");
	for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++)
		buf_printf(&name, "S_IS%c_S%c_E", *digit, *digit);
	expect(buf_string(&name), DEMANGLE_SIGNATURE, "");

	/* 62 to the tenth lifetimes, in a part that is not printed. */
	expect("_RMIC1aFGzzzzzzzzzz_EuEu", DEMANGLE_NAME, "");
	expect("_RNvCsaFGzzzzzz_3CFG7WIDGETS", DEMANGLE_NAME, "CFG::WIDGETS");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(suffixes_go_but_plt_stays),
		cmocka_unit_test(endless_names_are_left_mangled),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
