#include "symbol/demangle.h"
#include "unit.h"

static void expect(const char *mangled, enum demangle_form form, const char *shown)
{
	SCOPED_BUF text = {0};

	assert_int_equal(demangle(&text, mangled, form), *shown != '\0');
	assert_string_equal(buf_string(&text), shown);
}

UNIT_TEST(suffixes_go_but_plt_stays)
{
	expect("_ZN3geo4loadEi.isra.0.cold", DEMANGLE_SIGNATURE, "geo::load(int)");
	expect("_Z5solveIfEiT_", DEMANGLE_SIGNATURE, "solve<float>(float)");
	expect("_Znwm@plt", DEMANGLE_NAME, "operator new@plt");
	expect("_ZN17have_a_long_name_4a..b17h0123456789abcdefE.llvm.77", DEMANGLE_NAME,
	       "have_a_long_name_::a::b");
	expect("_RNvCs1_6shapes5inner.llvm.77", DEMANGLE_NAME, "shapes::inner");
	expect("_Zero", DEMANGLE_NAME, "");
}

static void expect_as(enum language language, const char *mangled, const char *shown)
{
	SCOPED_BUF text = {0};

	assert_int_equal(demangle_as(&text, mangled, language, DEMANGLE_NAME), *shown != '\0');
	assert_string_equal(buf_string(&text), shown);
}

UNIT_TEST(local_classes_and_closures_differ)
{
	expect("_ZZ4workiEN1L1fEi", DEMANGLE_NAME, "work(int)::L::f");
	expect("_ZZ4workiEN1L1fE_0i", DEMANGLE_NAME, "work(int)::L::f#2");
	expect("_ZZ4workiEN1L1fE__10_i", DEMANGLE_NAME, "work(int)::L::f#12");
	expect("_ZZ4mainENUlvE_4_FUNEv", DEMANGLE_NAME, "main::{lambda()#1}::_FUN");
	expect("_ZN1r4work28_$u7b$$u7b$closure$u7d$$u7d$17h13524ebc13e7c246E", DEMANGLE_SIGNATURE,
	       "r::work::{{closure}}#13524ebc");
}

UNIT_TEST(overloads_are_one_family)
{
	assert_int_equal(demangle_family("_Z4loadi"), demangle_family("_ZL4load4Grid"));
	assert_int_equal(demangle_family("_ZSt4loadi"), demangle_family("_ZSt4load4Grid"));
	assert_int_not_equal(demangle_family("_ZN3geo4loadEi"), demangle_family("_ZN3geo4saveEi"));
}

UNIT_TEST(java_methods)
{
	expect("Ljava/lang/String;indexOf(I)I", DEMANGLE_NAME, "java.lang.String.indexOf(int)");
	expect("Lshop/Cart$Line;<init>([[JLshop/Item;Z)V", DEMANGLE_NAME,
	       "shop.Cart$Line.<init>(long[][], shop.Item, boolean)");
	expect("LCart;items()[LItem;", DEMANGLE_NAME, "Cart.items()");
	expect("LazyCompile:*f(x)", DEMANGLE_NAME, "");
	expect("LCart;total(I", DEMANGLE_NAME, "");
	expect("LCart;total(I)", DEMANGLE_NAME, "");
	expect("_ZN4java4lang6String7indexOfEJii", DEMANGLE_SIGNATURE,
	       "java.lang.String.indexOf(int)");
}

UNIT_TEST(d_names)
{
	expect("_Dmain", DEMANGLE_NAME, "D main");
	expect("_D3geo__T4RingTiZQi4turnMxFiZv.part.0", DEMANGLE_NAME, "geo.Ring!(int).Ring.turn");
	expect("_D3geo4loadFdZv", DEMANGLE_SIGNATURE, "geo.load(double)");
	expect("_DYNAMIC", DEMANGLE_NAME, "");
}

UNIT_TEST(ocaml_and_ada_names)
{
	expect_as(LANGUAGE_OCAML, "camlStdlib__List__map_482", "Stdlib.List.map");
	expect_as(LANGUAGE_OCAML, "camlStdlib__List.a__b_482", "Stdlib.List.a__b");
	expect_as(LANGUAGE_OCAML, "camlSolver.$2b$7c_274", "Solver.+|");
	expect_as(LANGUAGE_OCAML, "camlSolver.entry", "Solver.entry");
	expect_as(LANGUAGE_OCAML, "camlCase__thing", "");
	expect_as(LANGUAGE_ADA, "geo__load__2.isra.0", "geo.load#2");
	expect_as(LANGUAGE_ADA, "geo__Oadd", "geo.\"+\"");
	expect_as(LANGUAGE_ADA, "aSO__bSO__cSO__dSO", ""); /* it would overrun libiberty's buffer */
	expect("geo__load", DEMANGLE_NAME, "");
}

UNIT_TEST(endless_d_names_are_left_mangled)
{
	SCOPED_BUF name = {0};

	/* Each parameter maps the one before to itself. */
	buf_puts(&name, "_D1fFHAiAi");
	for (int i = 0; i < 60; i++)
		buf_puts(&name, "HQgQi");
	buf_puts(&name, "Zv");
	expect(buf_string(&name), DEMANGLE_SIGNATURE, "");

	/* None of these functions ends, and each is tried twice. */
	name.size = strlen("_D1fF");
	for (int i = 0; i < 60; i++)
		buf_puts(&name, "S1sF");
	expect(buf_string(&name), DEMANGLE_SIGNATURE, "");
}

UNIT_TEST(endless_names_are_left_mangled)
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
