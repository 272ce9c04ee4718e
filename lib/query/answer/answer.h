/* The result of any query: a window, the quality of the data, and a table. Text, JSON and CSV are all made from it. */
#pragma once

#include "base/autoptr.h"
#include "base/doc.h"
#include "base/progress.h"

/* How text shows a value. JSON and CSV give it as it is. */
enum column_kind {
    COLUMN_TEXT,
    COLUMN_REMARK,   /* text that most rows lack; left out if all do */
    COLUMN_SOURCE,   /* a file, shown with the row's `line` */
    COLUMN_FUNCTION, /* marked if the row is `inlined` */
    COLUMN_TIME,     /* an RFC 3339 string */
    COLUMN_ID,       /* from here on, numbers */
    COLUMN_FIGURE,   /* a number that is already formatted */
    COLUMN_COUNT,
    COLUMN_DURATION,
    COLUMN_SHARE,
    COLUMN_REAL,
    COLUMN_RATIO, /* of any size; left out if no row has it */
    COLUMN_KIND_COUNT
};

/* Looks a kind up by its name in the remote protocol. COLUMN_TEXT for NULL or an unknown name. */
enum column_kind column_kind_named(const char *name);

/* How `--by role` merges the values of several hosts. */
enum column_merge {
    MERGE_IF_EQUAL,
    MERGE_SUM,
    MERGE_MAX,
    MERGE_MIN,
    MERGE_FIRST,
    MERGE_NEVER
};

struct column {
    const char *key;
    const char *title; /* NULL to leave it out of text */
    enum column_kind kind;
    enum column_merge merge;
};

/* Rows that are too many to hold. The answer's quality is complete only after the last. */
struct row_stream {
    json_object *(*next)(struct row_stream *stream); /* the caller owns the row; NULL at the end */
    void (*skip_rest)(struct row_stream *stream);    /* completes the quality, in place of the remaining rows */
    void (*free)(struct row_stream *stream);
};

struct answer {
    json_object *doc;                     /* all that JSON prints */
    json_object *window, *quality, *rows; /* parts of it */
    GArray *columns;                      /* terminated by a column without a key */
    struct row_stream *stream;            /* if set, in place of `rows` */
    uint64_t rows_wanted;                 /* if not 0, an analysis may leave out the rows after so many */
    size_t rows_left_out;
    GPtrArray *hidden_functions; /* the names in those rows, from which text keeps the others apart */
    bool is_unnamed_negligible;  /* frames without a name are too few to be a row, even together */
    bool wants_few_threads;      /* a row may list only its first threads, and count the rest in `more_threads` */
    struct progress *progress;   /* the caller's, for reporting the bytes read; or NULL */
};

/* The prefix of the name under which all of a binary's unsymbolized code is counted. */
#define UNNAMED_PREFIX "[unnamed code in "

#define NO_SERVER_NOTE "no process that --also-comm, --also-pid or --also-cgroup names ran in this time"

/* An empty answer: no rows, no window and no losses. */
struct answer *answer_new(void);
void answer_free(struct answer *answer);
DEFINE_AUTOPTR(answer, answer_free);

/* Adds columns from a list that ends with one without a key. */
void answer_add_columns(struct answer *answer, const struct column *columns);

#define ANSWER_COLUMNS(answer, ...) answer_add_columns(answer, (const struct column[]){__VA_ARGS__, {0}})

/* The column with that key in such a list, which may be NULL; or NULL. */
const struct column *column_find(const struct column *columns, const char *key);

/* Adds some of a list's columns, by their keys. Text leaves out one whose key is given after a "-". */
void answer_pick_columns(struct answer *answer, const struct column *columns, const char *const *keys);

#define ANSWER_PICK(answer, columns, ...) answer_pick_columns(answer, columns, (const char *const[]){__VA_ARGS__, NULL})

/* Appends each column's `key`, `title` and `kind` to a list. */
void answer_describe_columns(const struct answer *answer, json_object *list);

/* Adds a sentence to the quality's notes, unless it is there. */
void answer_note(struct answer *answer, const char *format, ...) G_GNUC_PRINTF(2, 3);

bool answer_has_note(const struct answer *answer, const char *note);

/* Adds the notes of another answer. */
void answer_take_notes(struct answer *answer, const struct answer *other);

/* Sorts the notes from position `first` on, which threads have added in any order. */
void answer_sort_notes(struct answer *answer, size_t first);

/* Adds to `sample_event` the `names`: one event, a list joined by ", ", or NULL. A name may hold a comma. */
void answer_add_sample_events(struct answer *answer, const char *names);

/* Sets the window from two Unix times. */
void answer_set_window(struct answer *answer, int64_t start_ns, int64_t end_ns);

/* Returns how many of `count` ranked rows to output, and records the rest in `rows_left_out`. */
unsigned answer_limit_rows(struct answer *answer, unsigned count);

/* Sorts a list of maps by one key after another; "-key" is descending. */
void rows_sort(json_object *rows, const char *const *keys);

#define ROWS_SORT(rows, ...) rows_sort(rows, (const char *const[]){__VA_ARGS__, NULL})

/* Adds to a number in a row. */
void row_add(json_object *row, const char *key, int64_t amount);

/* Sets `part` over `whole`, or null if that is 0. */
void row_set_share(json_object *row, const char *key, double part, double whole);

/* Sets a number, or null. */
void row_set_if(json_object *row, const char *key, bool is_known, int64_t value);

/* Sets an address, as a hex string. */
void row_set_address(json_object *row, const char *key, uint64_t address);
