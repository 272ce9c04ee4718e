/* Shortened names fit, differ, and lead back to their functions. */
#include <criterion/criterion.h>
#include <time.h>

#include "base/short_name.h"
#include "base/text.h"
#include "base/text_width.h"

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

static void expect_short(const char *name, int width, const char *expected) {
    g_autofree char *shown = short_name(name, width);
    cr_expect_str_eq(shown, expected, "'%s' in %d columns is '%s'", name, width, shown);
    cr_expect(g_str_equal(name, shown) || short_name_matches(name, shown), "%s", shown);
}

Test(short_name, loses_arguments_then_parameters_then_scopes_then_the_middle) {
    const char *name = "acme::book::Side<std::pair<int, long>, Bid>::match_all_orders(Order const&, int) const";
    expect_short(name, 200, name);
    expect_short(name, 80, "acme::book::Side<std::pair<…>, Bid>::match_all_orders(Order const&, int) const");
    expect_short(name, 70, "acme::book::Side<…>::match_all_orders(Order const&, int) const");
    expect_short(name, 50, "acme::book::Side<…>::match_all_orders(…) const");
    expect_short(name, 44, "…::book::Side<…>::match_all_orders(…) const");
    expect_short(name, 30, "…::match_all_orders(…) const");
    expect_short("a_very_long_function_name_in_c", 16, "a_very_l…me_in_c");
}

Test(short_name, keeps_operators_lambdas_and_anonymous_namespaces) {
    expect_short("acme::Log<some::Sink>::operator<<", 26, "acme::Log<…>::operator<<");
    expect_short("std::operator<< <std::char_traits<char> >", 20, "std::operator<< <…>");
    expect_short("acme::Less<some::Key>::operator<(Key, Key)", 28, "acme::Less<…>::operator<(…)");
    expect_short("acme::Ptr<some::Order>::operator->", 22, "…::Ptr<…>::operator->");
    expect_short("acme::Hash<some::Order>::operator()(Order const&)", 26, "…::Hash<…>::operator()(…)");
    expect_short("acme::run(int, long)::{lambda(Order&)#2}::operator()", 38, "…::run(…)::{lambda(…)#2}::operator()");
    expect_short("(anonymous namespace)::parse<some::Format>", 32, "(anonymous namespace)::parse<…>");
}

Test(short_name, knows_rust_go_java_and_python) {
    expect_short("<alloc::vec::Vec<my::Order> as core::ops::drop::Drop>::drop", 30, "<…Vec<…> as …Drop>::drop");
    expect_short("tokio::runtime::task::poll::{{closure}}", 22, "…::poll::{{closure}}");
    expect_short("github.com/acme/book.(*Side[go.shape.int]).Match.func1", 32, "…/book.(*Side[…]).Match.func1");
    expect_short("java.util.concurrent.ConcurrentHashMap.<init>", 28, "….ConcurrentHashMap.<init>");
    expect_short("OrderBookBuilder.build.<locals>.<lambda>", 28, "….build.<locals>.<lambda>");
}

Test(short_name, a_benchmark_keeps_its_own_name) {
    expect_short("BM_Insert<Map<int>>/size:100/load:50/iterations:30000", 30, "BM_Insert<…>/si…rations:30000");
    expect_short("example.com/codec.BenchmarkDecode/n=10/level=3-8", 32, "….BenchmarkDecode/n=10/level=3-8");
}

Test(short_name, keeps_the_words_in_which_names_differ) {
    g_auto(GStrv) shown = short_names(NAMES("acme::Side<std::allocator<acme::Bid>, acme::Policy>::match",
                                            "acme::Side<std::allocator<acme::Ask>, acme::Policy>::match", "main"),
                                      NAME_FUNCTION, 30);
    cr_expect_str_eq(shown[0], "acme::Side<…Bid…>::match");
    cr_expect_str_eq(shown[1], "acme::Side<…Ask…>::match");
    cr_expect_str_eq(shown[2], "main");
}

Test(short_name, a_tag_fits_one_name) {
    g_autofree char *tagged = short_name_with_tag("f<…>", "f<int>");
    cr_expect(short_name_matches("f<int>", tagged));
    cr_expect_not(short_name_matches("f<long>", tagged));
    cr_expect_not(short_name_matches("g<int>", "f<…>"));
}

static char *random_name(GRand *random, const char *stem) {
    static const char *const pieces[] = {"::",   "<",     ">",     "(",       ")",
                                         "[",    "]",     "{",     "}",       ".",
                                         "/",    " ",     ", ",    "a",       "operator",
                                         "std",  "->",    "名前",  "e\u0301", "\xff",
                                         "\033", "Order", "func1", "7",       "(anonymous namespace)"};
    GString *name = g_string_new(stem);
    for (int count = g_rand_int_range(random, 1, *stem ? 4 : 60); count > 0; count--)
        g_string_insert(name, g_rand_int_range(random, 0, (int)name->len + 1),
                        pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
    return g_string_free(name, FALSE);
}

static void expect_properties(char **names, int width, unsigned seed) {
    g_auto(GStrv) shown = short_names((const char *const *)names, seed % 4 ? NAME_FUNCTION : NAME_PLAIN, width);
    g_autoptr(GHashTable) meanings = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    for (size_t i = 0; names[i]; i++) {
        char *full = text_printable(names[i]);
        const char *other = g_hash_table_lookup(meanings, shown[i]);
        bool is_right =
            *shown[i] && g_utf8_validate(shown[i], -1, NULL) && !strchr(shown[i], '\033') &&
            text_width(shown[i]) <= width && (!other || g_str_equal(other, full)) &&
            (g_str_equal(shown[i], full) || (text_width(full) > width && short_name_matches(names[i], shown[i])));
        if (!is_right)
            cr_assert_fail("seed %u, width %d: '%s' became '%s'", seed, width, full, shown[i]);
        g_hash_table_insert(meanings, shown[i], full);
    }
}

Test(short_name, random_names_fit_differ_and_lead_back) {
    for (unsigned seed = 0; seed < 300; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autofree char *stem = random_name(random, "");
        g_auto(GStrv) names = g_new0(char *, 31);
        for (int i = 0; i < 30; i++)
            names[i] = random_name(random, i % 3 ? stem : "");
        expect_properties(names, g_rand_int_range(random, SHORT_NAME_WIDTH_MIN, 70), seed);
    }
}

/* Quadratic work on names of this length would take minutes. */
Test(short_name, hostile_names_take_linear_time, .timeout = 60) {
    for (const char *const *piece = NAMES("<", "a::", "(<", ">", "a.1", "<a::", "operator"); *piece; piece++) {
        g_autoptr(GString) half = g_string_new(NULL);
        while (half->len < 100000)
            g_string_append(half, *piece);
        g_autofree char *one = g_strconcat(half->str, "x", half->str, NULL);
        g_autofree char *other = g_strconcat(half->str, "y", half->str, NULL);
        clock_t start = clock();
        expect_properties((char *[]){one, other, NULL}, 40, 1);
        cr_expect_lt(clock() - start, 5 * CLOCKS_PER_SEC, "%s", *piece);
    }
}

Test(short_name, a_path_loses_its_start_and_never_its_line) {
    static const struct {
        int width;
        const char *shown;
    } cases[] = {{30, "/src/名前/book.cc:1234"},
                 {20, "…/名前/book.cc:1234"},
                 {18, "…/book.cc:1234"},
                 {9, "….cc:1234"},
                 {2, "…:1234"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *shown = text_cut_path(cases[0].shown, cases[i].width);
        cr_expect_str_eq(shown, cases[i].shown);
    }
}
