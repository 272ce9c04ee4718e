#include "compare/stable_name.h"

#include "fixture.h"

Test(stable_name, clones_have_the_name_of_their_function) {
    assert_text(stable_name("parse.isra.0.cold"), "parse");
    assert_text(stable_name("helper (util.c #2)"), "helper (util.c)");
    assert_text(stable_name("a.b.Parser.partial"), "a.b.Parser.partial");
}

Test(stable_name, every_tier_and_version_of_node_gives_one_name) {
    static const char *const names[] = {"JS:*crunch /a/hot.js:2:16", "JS:~crunch file:///b/hot.js:3:1",
                                        "LazyCompile:*crunch /a/hot.js:2", "Function:^crunch /b/hot.js:20"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        assert_text(stable_name(names[i]), "JS:crunch hot.js");
    assert_text(stable_name("JS:* node:internal/timers:7:9"), "JS: timers");
}

Test(stable_name, javas_generated_names_lose_their_numbers) {
    assert_text(stable_name("a.Main.lambda$main$3"), "a.Main.lambda$main");
    assert_text(stable_name("jdk.proxy2.$Proxy12.run"), "jdk.proxy.$Proxy.run");
    assert_text(stable_name("jdk.internal.reflect.GeneratedMethodAccessor3.invoke"),
                "jdk.internal.reflect.GeneratedMethodAccessor.invoke");
    assert_text(stable_name("a.Main$1.sha256"), "a.Main$1.sha256");
}
