/* The daemon's config file, as editors and people write it. */
#include "daemon/common/config.h"
#include "fixture.h"

TestSuite(config, .init = scratch_enter, .fini = scratch_leave);

static int load(const char *text, const char *flag, const char *value, struct config **ret_config, GError **error) {
    file_write("test.conf", text, strlen(text));
    g_autoptr(GPtrArray) flags = g_ptr_array_new();
    if (flag) {
        g_ptr_array_add(flags, (char *)flag);
        g_ptr_array_add(flags, (char *)value);
    }
    return config_load("test.conf", flags, ret_config, error);
}

Test(config, an_empty_file_gives_the_defaults) {
    g_setenv("RINGSIDE_STORE", "/from/environment", TRUE);
    g_autoptr(config) config = NULL;
    cr_assert_eq(load("", NULL, NULL, &config, NULL), 0);
    cr_assert(config->freq_hz == 99 && config->run_freq_hz == 999 && config->contention && !config->runs_only);
    cr_assert(!config->cpus && config->max_size == 0 && g_str_equal(config->store, "/from/environment"));
}

Test(config, spellings_that_mean_the_same) {
    const char *texts[] = {
        "max-size=3M\nstore=/a b",
        "[ringsided]\r\nmax_size = 3M\r\nstore = /a b\r\n",
        "max_size = 3M\rstore = /a b\r",
        "\xef\xbb\xbf[Ringsided]\nMAX_SIZE = 3 MiB\nstore = /a b\n",
        "max_size\u00a0=\u00a03M\nstore =\u00a0/a b\n",
        "  max_size = 3M\n\t  store = /a b  \n",
        "max_size = 3M\n\vstore = /a b\n",
        "max_size = '3M'\nstore = \"/a b\" # quoted\n",
        "# freq = x\n\n; freq = y\nmax_size = 3M # why\nstore = /a b ; why\n",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_autoptr(config) config = NULL;
        cr_assert_eq(load(texts[i], NULL, NULL, &config, NULL), 0, "%s", texts[i]);
        cr_assert(config->max_size == 3 * MIB && g_str_equal(config->store, "/a b"), "%s", texts[i]);
    }
}

Test(config, quotes_protect_comment_signs) {
    const char *cases[][2] = {{"store = /a#b", "/a#b"}, {"store = \"/a #b\"", "/a #b"}, {"store = \"/a ;b\"", "/a ;b"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(config) config = NULL;
        cr_assert_eq(load(cases[i][0], NULL, NULL, &config, NULL), 0);
        assert_text(g_strdup(config->store), cases[i][1]);
    }
}

Test(config, a_mistake_is_named_with_its_line) {
    g_autofree char *long_line = g_strdup_printf("\nstore = /%05000d\n", 0);
    const char *cases[][2] = {
        {"# comment\n\nfreq = 5\nfrequency = 5\nmode = runs\n", "test.conf: line 4: unknown key 'frequency'"},
        {"freq = 5\r\n\r\ncpu = 3-1\r\n", "line 3: cpu: the range '3-1' runs backwards"},
        {"freq = 5\nfreq = 6\n", "line 2: 'freq' is already set on line 1"},
        {"\njust words\n", "line 2: expected 'key = value'"},
        {"event = cycles\n\vx\n", "line 2: expected 'key = value'"},
        {"[other]\nfreq = 5\n", "unknown section [other]"},
        {"max_size = 1K\n", "line 1: max_size: '1K' is too small"},
        {"mode = sometimes\n", "neither 'runs' nor 'always'"},
        {"events = cycles, cyclez\n", "unknown event 'cyclez'"},
        {"store =\n", "the path is empty"},
        {long_line, "line 2: the line is longer"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        GError *error = NULL;
        struct config *config = NULL;
        cr_assert_eq(load(cases[i][0], NULL, NULL, &config, &error), -ERROR_USAGE, "%s", cases[i][0]);
        assert_error(&error, cases[i][1]);
        cr_assert_null(config);
    }
}

Test(config, flags_win_and_events_add_up) {
    GError *error = NULL;
    g_autoptr(config) config = NULL;
    cr_assert_eq(load("", "freq", "0", &config, &error), -ERROR_USAGE);
    assert_error(&error, "--freq: '0'");
    cr_assert_eq(load("freq = 5\nevent = cycles, r1\nevents = branches\n", "freq", "7", &config, NULL), 0);
    cr_assert(config->freq_hz == 7 && config->events->len == 3);
}

Test(config, what_is_not_a_text_file_is_refused) {
    file_write("utf16.conf", "f\0r\0", 4);
    const char *cases[][2] = {{"utf16.conf", "UTF-8"}, {"absent.conf", "cannot read"}, {".", "cannot read"}};
    g_autoptr(GPtrArray) flags = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        GError *error = NULL;
        struct config *config = NULL;
        cr_assert_eq(config_load(cases[i][0], flags, &config, &error), -ERROR_USAGE);
        assert_error(&error, cases[i][1]);
    }
}
