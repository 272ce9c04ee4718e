/* In a store that a group shares, code goes only to those who could read its file or its process. */
#include "common/programs.h"

LIVE_SUITE(code_access);

#define OWNER "setpriv --reuid=4001 --regid=4001 --groups=4000 "
#define MEMBER "setpriv --reuid=4002 --regid=4002 --groups=4000 "

static void share_store(void) {
    need_x86_64();
    need_program("setpriv");
    shell(text_of("chmod 755 .; install -m755 '%s' ringside; install -d -m2750 -g4000 store; "
                  "install -d -m700 -o4001 private; install -d -m700 -o4002 theirs",
                  path_ringside()));
}

static bool sees_code(const char *user, const char *from, const char *function) {
    json_object *rows = json_member(
        parsed(shell(text_of("%s ./ringside annotate --store %s --run 1 --json %s", user, from, function))->out),
        "rows");
    cr_assert_gt(json_sum(rows, "samples"), 0);
    return count_where(rows, "instruction", "") < json_length(rows);
}

static void expect_only_for_owner(const char *function) {
    cr_expect(sees_code(OWNER, "store", function));
    cr_expect(sees_code("", "store", function));
    cr_expect_not(sees_code(MEMBER, "store", function));
    shell(MEMBER "./ringside save --store store --run 1 -o theirs/saved");
    cr_expect_not(sees_code(MEMBER, "theirs/saved", function));
    shell(MEMBER "./ringside check --store store");
}

Test(code_access, a_readable_binary_in_a_private_folder_is_its_owners) {
    share_store();
    compile("gcc -g -DHOT=private_spot", "hot.c", "private/hot");
    compile("gcc -g -DHOT=public_spot", "hot.c", "public");
    shell("chmod 755 public private/hot; chown 4001 private/hot");
    record_shell(NULL, "private/hot 0.15; ./public 0.15");
    shell("rm public private/hot");
    expect_only_for_owner("private_spot");
    cr_expect(sees_code(MEMBER, "store", "public_spot"));
}

Test(code_access, jit_code_is_for_the_user_of_its_process) {
    share_store();
    compile("gcc -g", "jit.c", "jit");
    record_jit(NULL, OWNER "./jit map");
    expect_only_for_owner("first_code");
}
