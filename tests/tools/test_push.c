/* ringside-push, against a stand-in for Pyroscope and Parca on loopback. A stub of date sets the script's clock. */
#include <netinet/in.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/simulated.h"
#include "simulator/simulator.h"

SUITE(push);

/* Minutes count from here, which is 2023-11-14T22:30Z. */
#define START_S ((SIMULATION_START_NS + SIMULATION_WALL_OFFSET_NS) / NS_PER_S)
#define MINUTE_S(minute) (START_S + INT64_C(60) * (minute))

struct request {
    char *head;
    GByteArray *body;
};

/* A thread queues each request, and answers with the next of `replies`, or else with 200. */
static struct {
    int fd;
    const char *url;
    GAsyncQueue *requests, *replies, *releases;
} server;

static const char HANG_UP[] = "hang up", HOLD[] = "hold"; /* the second answers with 200 after a release */

static struct request *read_request(FILE *in) {
    g_autoptr(GString) head = g_string_new(NULL);
    char line[8192];
    while (fgets(line, sizeof line, in) && !g_str_equal(line, "\r\n"))
        g_string_append(head, line);
    const char *length = strstr(head->str, "Content-Length: ");
    struct request *request = g_new(struct request, 1);
    *request = (struct request){g_strdup(head->str), g_byte_array_new()};
    g_byte_array_set_size(request->body, length ? (guint)g_ascii_strtoull(strchr(length, ' '), NULL, 10) : 0);
    request->body->len = (guint)fread(request->body->data, 1, request->body->len, in);
    return request;
}

static void *serve(G_GNUC_UNUSED void *unused) {
    for (int fd; (fd = accept4(server.fd, NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
        FILE *in = fdopen(fd, "r");
        struct request *request = read_request(in);
        const char *reply = g_async_queue_try_pop(server.replies);
        g_async_queue_push(server.requests, request);
        if (reply == HOLD)
            g_async_queue_pop(server.releases);
        if (!reply || reply == HOLD)
            reply = "HTTP/1.1 200 OK\r\n\r\n";
        if (reply != HANG_UP)
            send(fd, reply, strlen(reply), MSG_NOSIGNAL);
        fclose(in);
    }
    return NULL;
}

/* The port is reserved, and refuses connections until start_server. */
static void bind_server(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    server.fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    cr_assert(server.fd >= 0 && bind(server.fd, (struct sockaddr *)&address, size) == 0 &&
              getsockname(server.fd, (struct sockaddr *)&address, &size) == 0);
    server.url = text_of("http://127.0.0.1:%u", ntohs(address.sin_port));
    server.requests = g_async_queue_new();
    server.replies = g_async_queue_new();
    server.releases = g_async_queue_new();
}

static void start_server(void) {
    cr_assert_eq(listen(server.fd, 8), 0);
    g_thread_unref(g_thread_new("stand-in", serve, NULL));
}

static void queue_reply(const char *reply) {
    g_async_queue_push(server.replies, (void *)reply);
}

static void reply_with(int status, const char *body) {
    queue_reply(text_of("HTTP/1.1 %d Status\r\n\r\n%s", status, body));
}

/* Returns the head of the next request, and writes its body to the file "body". */
static const char *take_request(void) {
    g_autofree struct request *request = g_async_queue_timeout_pop(server.requests, UINT64_C(60) * G_USEC_PER_SEC);
    cr_assert_not_null(request, "no request came");
    g_autofree char *head = request->head;
    g_autoptr(GByteArray) body = request->body;
    cr_assert(g_file_set_contents(path_join(scratch, "body"), (char *)body->data, body->len, NULL));
    return text_of("%s", head);
}

/* The minutes that Pyroscope was sent since the last call, separated by blanks. */
static const char *take_minutes(void) {
    const char *minutes = "";
    while (g_async_queue_length(server.requests) > 0) {
        const char *from = strstr(take_request(), "&from=");
        cr_assert_not_null(from);
        int64_t minute = (g_ascii_strtoll(from + strlen("&from="), NULL, 10) - START_S) / 60;
        minutes = text_of("%s%s%" G_GINT64_FORMAT, minutes, *minutes ? " " : "", minute);
    }
    return minutes;
}

static void expect_minutes(const char *expected) {
    const char *minutes = take_minutes();
    cr_expect_str_eq(minutes, expected, "minutes '%s' were sent, not '%s'", minutes, expected);
}

static void expect_in(const char *text, const char *words) {
    cr_expect(strstr(text, words), "no '%s' in: %s", words, text);
}

static void write_config(const char *text) {
    cr_assert_eq(chmod(write_file("push.conf", text), 0600), 0);
}

static void configure(const char *kind, const char *more) {
    write_config(text_of("SERVER=%s\nURL=%s\n%s", kind, server.url, more));
}

static void write_stub(const char *name, const char *script) {
    cr_assert_eq(chmod(write_file(text_of("bin/%s", name), text_of("#!/bin/sh\n%s\n", script)), 0755), 0);
}

static void prepare_without_server(void) {
    need_program("curl");
    need_program("flock");
    bind_server();
    configure("pyroscope", "");
    shell(text_of("mkdir bin; ln -s '%s' bin/ringside", path_ringside()));
    g_autofree char *date = g_find_program_in_path("date");
    write_stub("date", text_of("[ \"$*\" != +%%s ] || exec echo \"$NOW\"\nexec '%s' \"$@\"", date));
    g_setenv("PATH", text_of("%s/bin:%s", scratch, g_getenv("PATH")), TRUE);
    g_setenv("RINGSIDE_STORE", store, TRUE);
    g_setenv("STATE_DIRECTORY", path_join(scratch, "state"), TRUE);
    g_setenv("no_proxy", "*", TRUE);
    g_unsetenv("CREDENTIALS_DIRECTORY");
}

static void prepare(void) {
    prepare_without_server();
    start_server();
}

/* Each round of split is 100 samples. */
static void simulate_minute(int minute, int rounds) {
    struct script *script = script_new(store, "0-1", SIMULATION_START_NS + (MINUTE_S(minute) - START_S + 5) * NS_PER_S);
    run_split(script, rounds);
    script_finish(script);
}

static void simulate_minutes(int count) {
    for (int minute = 0; minute < count; minute++)
        simulate_minute(minute, 1);
}

/* Starts the script in the middle of a minute, under the command `wrapper`. */
static struct child *start_push_under(const char *const *wrapper, int minute) {
    g_setenv("NOW", text_of("%" G_GINT64_FORMAT, MINUTE_S(minute) + 30), TRUE);
    return own(child_start_joined(
        wrapper, ARGS(path_join(PROGRAM_SOURCES, "../../packaging/ringside-push"), path_join(scratch, "push.conf"))));
}

static struct child *start_push(int minute) {
    return start_push_under(ARGS("env"), minute);
}

/* Returns the messages. */
static const char *push(int minute, int status) {
    struct child *script = start_push(minute);
    child_wait(script);
    cr_expect_eq(script->status, status, "status %d: %s", script->status, script->err);
    return script->err;
}

/* Has Go's pprof read the file "body". */
static void expect_profile(int minute, int rounds) {
    need_program("go");
    const char *report =
        shell("HOME=$PWD TZ=UTC go tool pprof -symbolize=none -top -sample_index=samples -noinlines body; "
              "HOME=$PWD TZ=UTC go tool pprof -symbolize=none -raw body")
            ->out;
    expect_in(report, text_of("of %d total", 100 * rounds));
    cr_expect(g_regex_match_simple(text_of("^ *%d +70.*burn_seventy", 70 * rounds), report, G_REGEX_MULTILINE, 0), "%s",
              report);
    expect_in(report, text_of("Time: 2023-11-14 22:%d:", 30 + minute));
    expect_in(report, "PeriodType: cpu nanoseconds");
    expect_in(report, "samples/count cpu/nanoseconds");
}

Test(push, pyroscope_gets_each_whole_minute_once) {
    prepare();
    for (int minute = 0; minute < 4; minute++)
        simulate_minute(minute, minute + 1);
    configure("pyroscope", "NAME=bench\nLABELS=env=a&b=$(touch ran) 100%, rack=012\n");
    cr_expect_str_empty(push(2, 0));
    g_autofree char *head = g_uri_unescape_string(take_request(), NULL);
    expect_in(head, text_of("POST /ingest?name=bench{env=a&b=$(touch ran) 100%%,rack=012}&from=%" G_GINT64_FORMAT
                            "&until=%" G_GINT64_FORMAT "&format=pprof&",
                            MINUTE_S(1), MINUTE_S(2)));
    cr_expect(!strstr(head, "Authorization") && !strstr(head, "X-Scope"), "%s", head);
    push(2, 0);
    expect_minutes("");
    expect_profile(1, 2);
    push(4, 0);
    expect_minutes("2 3");
    expect_profile(3, 4);
}

Test(push, parca_gets_a_named_series_whose_labels_are_text) {
    prepare();
    simulate_minute(0, 3);
    configure("parca", "LABELS=rack=012, note=a\"b\\n {é} `x`\n");
    push(1, 0);
    const char *head = take_request();
    expect_in(head, "POST /api/profiles/writeraw HTTP");
    expect_in(head, "Content-Type: application/json");
    json_object *series = json_item(json_member(parsed(read_file(path_join(scratch, "body"))), "series"), 0);
    json_object *labels = json_member(json_member(series, "labels"), "labels");
    cr_expect_str_eq(json_text(row_where(labels, "name", "__name__"), "value"), "ringside");
    cr_expect_str_eq(json_text(row_where(labels, "name", "rack"), "value"), "012");
    cr_expect_str_eq(json_text(row_where(labels, "name", "note"), "value"), "a\"b\\n {é} `x`");
    write_file("encoded", json_text(json_item(json_member(series, "samples"), 0), "rawProfile"));
    shell("base64 -d encoded >body");
    expect_profile(0, 3);
}

Test(push, it_resumes_after_an_outage) {
    prepare_without_server();
    simulate_minutes(4);
    expect_in(push(1, 1), "22:30Z will be sent again: the server cannot be reached");
    push(2, 1);
    start_server();
    static const int statuses[] = {301, 401, 403, 404, 408, 429, 500, 503};
    for (size_t i = 0; i < G_N_ELEMENTS(statuses); i++) {
        reply_with(statuses[i], "");
        expect_in(push(3, 1), text_of("HTTP %d", statuses[i]));
        expect_minutes("0");
    }
    reply_with(422, "{\"code\":\"invalid_argument\",\"message\":\"unavailable: no ingester\"}");
    expect_in(push(3, 1), "no ingester");
    queue_reply("HTTP/1.1 200 OK\r\nContent-Type: text/html; charset=utf-8\r\n\r\n<p>Log in");
    expect_in(push(3, 1), "web page");
    queue_reply(HANG_UP);
    expect_in(push(3, 1), "may get this minute twice");
    expect_minutes("0 0 0");
    cr_expect_str_empty(push(4, 0));
    expect_minutes("0 1 2 3");
}

Test(push, a_final_refusal_is_reported_and_blocks_nothing) {
    prepare();
    simulate_minutes(4);
    push(0, 0);
    reply_with(400, "bad\033[2J");
    reply_with(413, "");
    reply_with(422, "outside of ingestion window");
    const char *messages = push(4, 1);
    expect_in(messages, "22:30Z: the server refused it with HTTP 400: bad [2J\n");
    expect_in(messages, "22:31Z: the server refused it with HTTP 413\n");
    expect_in(messages, "22:32Z: the server refused it with HTTP 422");
    push(4, 0);
    expect_minutes("0 1 2 3");
}

Test(push, a_failed_query_skips_nothing) {
    prepare();
    expect_in(push(1, 1), "there is no store");
    simulate_minutes(2);
    push(2, 0);
    expect_minutes("0 1");
    write_file("state/progress", "");
    expect_in(push(3, 1), "damaged");
}

Test(push, a_day_without_recording_takes_one_run_and_older_time_is_named) {
    prepare();
    for (const int *minute = (const int[]){0, 5, 100, 1500, 1529, -1}; *minute >= 0; minute++)
        simulate_minute(*minute, 1);
    push(1, 0);
    const char *messages = push(1530, 0);
    expect_minutes("0 100 1500 1529");
    expect_in(messages, "skipped 2023-11-14T22:31Z to 2023-11-15T00:00Z: older than CATCH_UP=1d");
    expect_in(messages, "skipped 2023-11-15T00:11Z to 2023-11-15T23:30Z: no samples");
}

Test(push, a_run_is_bounded_and_the_next_goes_on) {
    prepare();
    simulate_minute(10000, 1);
    configure("pyroscope", "CATCH_UP=7d\n");
    push(0, 0);
    expect_in(push(10001, 0), "minutes left for the next run");
    expect_minutes("");
    push(10001, 0);
    expect_minutes("10000");
}

/* A stub of ringside answers as rollups do: by the hour until minute 30, and then by the minute. */
Test(push, hourly_rollups_are_not_sent_as_minutes) {
    prepare();
    for (const int *minute = (const int[]){0, 1, 30, -1}; *minute >= 0; minute++)
        simulate_minute(*minute, 1);
    push(0, 0);
    shell("rm bin/ringside");
    write_stub("ringside", text_of("[ $1 = top ] || exec '%s' \"$@\"\n"
                                   "[ ${3#@} -lt %" G_GINT64_FORMAT " ] && seconds=3600 end=00 || seconds=60 end=01\n"
                                   "printf '{\"window\":{\"end\":\"2023-11-14T23:%%s:00.000000000Z\"},"
                                   "\"quality\":{\"resolution_ns\":%%s000000000,\"samples\":100}}' $end $seconds",
                                   path_ringside(), MINUTE_S(30)));
    expect_in(push(31, 0), "22:30Z to 2023-11-14T23:00Z: only rollups longer than a minute remain");
    expect_minutes("30");
}

Test(push, a_clock_that_is_set_back_repeats_no_minute) {
    prepare();
    simulate_minutes(4);
    push(1, 0);
    push(3, 0);
    expect_minutes("0 1 2");
    expect_in(push(1, 0), "the clock was set back");
    expect_in(push(4, 0), "22:31Z to 2023-11-14T22:33Z: already sent");
    expect_minutes("3");
}

Test(push, a_clock_that_was_far_ahead_blocks_nothing) {
    prepare();
    simulate_minutes(3);
    simulate_minute(500000, 1);
    push(1, 0);
    push(500001, 0);
    expect_in(push(1, 0), "the clock was set back");
    push(3, 0);
    expect_minutes("0 500000 1 2");
}

/* Returns a script whose request for minute 0 awaits its answer. It leads a process group. */
static struct child *start_held_push(void) {
    prepare();
    simulate_minutes(2);
    push(0, 0);
    queue_reply(HOLD);
    struct child *script = start_push_under(ARGS("setsid"), 2);
    take_request();
    return script;
}

static void release(void) {
    g_async_queue_push(server.releases, &server);
    shell("flock state/lock true");
}

Test(push, a_second_run_leaves_the_work_to_the_first) {
    struct child *first = start_held_push();
    expect_in(push(2, 0), "another ringside-push is running");
    release();
    succeed(first);
    expect_minutes("1");
}

Test(push, a_stop_waits_for_the_answer) {
    struct child *script = start_held_push();
    child_signal(script, SIGTERM);
    release();
    succeed(script);
    expect_minutes("");
    push(2, 0);
    expect_minutes("1");
}

Test(push, an_answer_that_comes_after_a_kill_counts) {
    child_stop(start_held_push(), SIGKILL);
    expect_in(push(2, 0), "another ringside-push is running");
    release();
    push(2, 0);
    expect_minutes("1");
}

Test(push, a_request_that_is_killed_is_repeated_with_a_message) {
    struct child *script = start_held_push();
    cr_assert_eq(kill(-script->pid, SIGKILL), 0);
    child_wait(script);
    release();
    expect_in(push(2, 0), "may get this minute twice");
    expect_minutes("0 1");
}

/* The server repeats the header in its refusal. Every secret has "s3cr3t" in it. */
static void expect_private_header(const char *settings, const char *header) {
    need_program("strace");
    prepare();
    simulate_minutes(1);
    configure("pyroscope", text_of("%sTENANT=s3cr3t-team\n", settings));
    shell("mkdir credentials; cp push.conf credentials; : >push.conf");
    g_setenv("CREDENTIALS_DIRECTORY", path_join(scratch, "credentials"), TRUE);
    g_setenv("password", "exported", TRUE);
    g_setenv("token", "exported", TRUE);
    g_setenv("ASAN_OPTIONS", "detect_leaks=0", TRUE); /* which cannot work under ptrace */
    reply_with(500, header);
    const char *trace = path_join(scratch, "trace");
    struct child *script = start_push_under(ARGS("strace", "-f", "-v", "-s", "65536", "-e", "execve", "-o", trace), 1);
    cr_assert_eq(child_wait(script), 1, "%s", script->err);
    const char *head = take_request();
    expect_in(head, text_of("\nAuthorization: %s\r\n", header));
    expect_in(head, "\nX-Scope-OrgID: s3cr3t-team\r\n");
    expect_in(read_file(trace), "[\"curl\", ");
    expect_in(script->err, "HTTP 500");
    const char *const *places = ARGS(read_file(trace), script->out, script->err, shell("cat state/*")->out);
    for (; *places; places++)
        cr_expect(!strstr(*places, "s3cr3t") && !strstr(*places, strchr(header, ' ') + 1), "a secret is exposed");
}

Test(push, a_password_is_in_no_argv_environment_or_message) {
    const char *pair = "me: s3cr3t\"\\n#$x:=";
    g_autofree char *encoded = g_base64_encode((const guchar *)pair, strlen(pair));
    expect_private_header(text_of("USER=me\nPASSWORD='%s'\n", pair + strlen("me:")), text_of("Basic %s", encoded));
}

Test(push, a_token_is_in_no_argv_environment_or_message) {
    expect_private_header("TOKEN=Bearer s3cr3t==\n", "Bearer s3cr3t==");
}

Test(push, settings_are_taken_as_they_are_typed) {
    prepare();
    simulate_minutes(3);
    int minute = 0;
    for (const char *const *path = ARGS("/base", "/base//", "/base/ingest/"); *path; path++) {
        write_config(text_of("\xef\xbb\xbf# lab\r\n\r\n  server = 'Pyroscope' \r\nexport URL=\"%s%s\"\r\nTOKEN=\r\n"
                             "LABELS=\"a=1, b = 'x y',\"\r\nLABELS=c=\"3\"",
                             server.url, *path));
        push(++minute, 0);
        g_autofree char *head = g_uri_unescape_string(take_request(), NULL);
        expect_in(head, "POST /base/ingest?name=ringside{a=1,b=x y,c=3}&");
    }
}

Test(push, wrong_settings_are_refused_without_quoting_them) {
    prepare();
    simulate_minutes(1);
    const char *address = server.url + strlen("http://");
    const char *const cases[][2] = {{"URL=", "URL is not set"},
                                    {text_of("URL=%s", address), "http://"},
                                    {text_of("URL=http://me:s3cr3t@%s", address), "credentials"},
                                    {text_of("URL=%s?key=s3cr3t", server.url), "query"},
                                    {"SERVER=", "SERVER must be"},
                                    {"s3cr3t", "line 3"},
                                    {"s3cr3t==", "unknown key"},
                                    {"TOKEN=s3cr3t\rb", "control character"},
                                    {"TOKEN=s3cr3t\nUSER=me", "either"},
                                    {"PASSWORD=s3cr3t", "needs USER"},
                                    {"NAME=a{b}", "NAME"},
                                    {"LABELS=a", "pairs"},
                                    {"LABELS=a-b=1", "a name in LABELS"},
                                    {"LABELS=a=1,a=2", "already set"},
                                    {"LABELS=host=b", "already set"},
                                    {"LABELS=a=b}", "braces"},
                                    {"LABELS=a=\xff", "UTF-8"},
                                    {"CATCH_UP=12", "CATCH_UP"},
                                    {"CATCH_UP=1m", "at least"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        configure("pyroscope", cases[i][0]);
        const char *message = push(1, 2);
        expect_in(message, cases[i][1]);
        cr_expect_null(strstr(message, "s3cr3t"), "%s", message);
    }
    configure("pyroscope", "TOKEN=s3cr3t");
    shell("chmod 640 push.conf");
    expect_in(push(1, 2), "chmod 600");
    shell("rm push.conf");
    expect_in(push(1, 2), "cannot be read");
    expect_minutes("");
}
