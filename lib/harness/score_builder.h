/* The scores of one file while it is being read, and the reader of each harness. */
#pragma once

#include "harness/timing.h"

enum {
    SCORE_BUILDER_MEMORY_MAX = 256 << 20
};

struct score_builder {
    const char *harness;
    double work;           /* the operations in each added value; 0 if the harness does not say */
    const char *full_name; /* of the scores that are added, with their package, file or parameters; or NULL */
    bool is_secondary;     /* the added scores are only shown, and may be missing */
    json_object *scores;
    GHashTable *by_key;
    GHashTable *ordinals;    /* for score_builder_name */
    GPtrArray *failures;     /* the names of benchmarks that gave no score */
    uint64_t memory;         /* estimated bytes of all that was added, counting each use of a name */
    struct timings *timings; /* gets the rows that say how long they were timed; or NULL */
    size_t google_rows;      /* in the documents so far */
};

/* Adds to the memory estimate. False once that is over the limit; from then on no scores are added. */
static inline bool score_builder_charge(struct score_builder *builder, uint64_t memory) {
    return (builder->memory += memory) <= SCORE_BUILDER_MEMORY_MAX;
}

/* Adds a value under a unit as the harness spells it. One that is not finite counts as a failure. */
void score_builder_add(struct score_builder *builder, const char *name, const char *unit, double value);

/* Adds a JSON value. `key` is what an error calls it. */
int score_builder_add_json(struct score_builder *builder, const char *name, const char *unit, json_object *value,
                           const char *key, GError **error);

/* For a harness that gives no individual values: adds two values with this mean and standard error, or only the mean if
 * the error is not finite. */
void score_builder_add_estimate(struct score_builder *builder, const char *name, const char *unit, double mean,
                                double standard_error);

/* Adds a score without values, unless it exists. */
void score_builder_declare(struct score_builder *builder, const char *name, const char *unit);

void score_builder_add_failure(struct score_builder *builder, const char *name);

/* Sets whether "higher" or "lower" is better for the scores with this unit. */
void score_builder_set_direction(struct score_builder *builder, const char *unit, const char *better);

/* Restarts the numbering of duplicate names, so that an appended document adds values to the same scores. */
void score_builder_begin_document(struct score_builder *builder);

/* The name of the result at a position in the document. Results that share a name get " #2" and so on. */
char *score_builder_name(struct score_builder *builder, const char *name, uint64_t position);

/* "NAME KEY=VALUE...", sorted by key. `parameters` is a map, or anything else for none. */
char *score_name_with_parameters(const char *name, json_object *parameters);

/* The length of a unit in ns, or 0 if it is not a unit of time. */
double score_unit_in_ns(const char *unit);

/* Reads a JSON number. Also accepts one in a string, which is how JMH writes NaN and infinity. */
int score_number_of(json_object *value, const char *name, const char *key, double *ret_number, GError **error);

/* One document of any harness. */
int score_builder_read_json(struct score_builder *builder, json_object *document, GError **error);

int score_builder_read_jmh(struct score_builder *builder, json_object *rows, GError **error);

/* The fields may be separated by commas, semicolons or tabs. */
int score_builder_read_jmh_csv(struct score_builder *builder, const char *text, GError **error);

/* A line of `cargo criterion --message-format=json`. */
int score_builder_read_criterion_message(struct score_builder *builder, json_object *message, GError **error);

/* What `cargo bench` prints, with criterion or with Rust's own harness. */
void score_builder_read_cargo_bench(struct score_builder *builder, const char *const *lines);

/* The benchmarks under a folder such as target/criterion whose samples changed after that wall time. -ESTALE if there
 * are only older ones. */
int score_builder_read_criterion_folder(struct score_builder *builder, const char *path, int64_t after_ns,
                                        GError **error);

/* The output of `go test -bench`, line by line. */
int score_builder_read_go(struct score_builder *builder, const char *const *lines, GError **error);
