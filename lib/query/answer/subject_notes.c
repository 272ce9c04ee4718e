#include "query/answer/subject_notes.h"

#include "base/text.h"

enum {
    SUBJECTS_SHOWN = 3
};

#define BUILD_ID_ADVICE "'perf record --buildid-mmap' keeps build ids"
#define OVER_BUDGET \
    "did not fit in the budget (max-size), was unreadable, or belongs to no run; --debug-dir can supply it"

/* The words around one subject, and those around a count and a list of several. */
static const struct wording {
    const char *before, *after, *before_several, *after_several;
} wordings[SUBJECT_NOTE_COUNT] = {
    [NOTE_NO_RECORDED_SYMBOLS] = {"the recording holds no symbols of ", "; --debug-dir can supply its binary",
                                  "the recording holds no symbols of ", "; --debug-dir can supply their binaries"},
    [NOTE_NO_BUILD_ID] = {"",
                          " has no names: the recording has no build id of it, and the file is gone or has "
                          "changed; " BUILD_ID_ADVICE,
                          "",
                          " have no names: the recording has no build ids of them, and the files are gone or have "
                          "changed; " BUILD_ID_ADVICE},
    [NOTE_NO_STORED_SYMBOLS] = {"no symbols of ",
                                " are in the store: it could not be read, did not fit, or is not archived yet",
                                "no symbols of ",
                                " are in the store: they could not be read, did not fit, or are not archived yet"},
    [NOTE_STRIPPED] = {"", " is stripped; to name all of its functions, give its debug file with --debug-dir", "",
                       " are stripped; --debug-dir can supply their debug files"},
    [NOTE_NO_STORED_DEBUG_INFO] = {"only the symbols of ", " are in the store: its debug information " OVER_BUDGET,
                                   "only the symbols of ", " are in the store: their debug information " OVER_BUDGET},
    [NOTE_NO_DEBUG_INFO] = {"", " has no debug information, so no lines: build it with -g, or use --debug-dir", "",
                            " have no debug information, so no lines: build them with -g, or use --debug-dir"},
    [NOTE_SOURCE_LEFT_OUT] = {"", " is newer than the build, so its text is left out; --newer-source shows it", "",
                              " are newer than the build, so their text is left out; --newer-source shows it"},
    [NOTE_SOURCE_UNREADABLE] = {"the source ", " cannot be read here", "", " cannot be read here"},
    [NOTE_SOURCE_NEWER] = {"", " is newer than the build, so its lines may not be the ones that ran", "",
                           " are newer than the build, so their lines may not be the ones that ran"},
    [NOTE_ONLY_BASE_PER_OP] = {"the functions of ", " were not compared: only the base has them per operation",
                               "the functions of ", " were not compared: only the base has them per operation"},
    [NOTE_ONLY_CANDIDATE_PER_OP] = {"the functions of ",
                                    " were not compared: only the candidate has them per operation",
                                    "the functions of ",
                                    " were not compared: only the candidate has them per operation"},
    [NOTE_ONLY_IN_BASE] = {"only the base has ", ", so that was not compared", "only the base has ",
                           ", so those were not compared"},
    [NOTE_ONLY_IN_CANDIDATE] = {"only the candidate has ", ", so that was not compared", "only the candidate has ",
                                ", so those were not compared"},
};

void subject_note_add(struct answer *answer, enum subject_note kind, const char *subject) {
    answer_note(answer, "%s%s%s", wordings[kind].before, subject, wordings[kind].after);
}

/* Notes are stored and sent as sentences. Returns the subject of one, after any prefix such as "base: "; or NULL. */
static char *parse(const char *note, enum subject_note *ret_kind) {
    for (enum subject_note kind = 0; kind < SUBJECT_NOTE_COUNT; kind++) {
        if (!g_str_has_suffix(note, wordings[kind].after))
            continue;
        g_autoptr(GString) subject = g_string_new_len(note, (gssize)(strlen(note) - strlen(wordings[kind].after)));
        if (*wordings[kind].before && !g_string_replace(subject, wordings[kind].before, "", 1))
            continue;
        *ret_kind = kind;
        return g_strdup(subject->str);
    }
    return NULL;
}

static char *describe_several(enum subject_note kind, const GPtrArray *subjects) {
    g_autofree char *list = text_join_some(subjects, SUBJECTS_SHOWN);
    return g_strdup_printf("%s%u %s (%s)%s", wordings[kind].before_several, subjects->len,
                           kind < NOTE_SOURCE_LEFT_OUT    ? "modules"
                           : kind < NOTE_ONLY_BASE_PER_OP ? "source files"
                           : kind < NOTE_ONLY_IN_BASE     ? "benchmarks"
                                                          : "metrics",
                           list, wordings[kind].after_several);
}

GPtrArray *subject_notes_merge(json_object *notes) {
    GPtrArray *merged = g_ptr_array_new_with_free_func(g_free), *subjects[SUBJECT_NOTE_COUNT] = {0};
    unsigned places[SUBJECT_NOTE_COUNT] = {0};
    for (size_t i = 0; i < doc_length(notes); i++) {
        const char *note = json_object_get_string(doc_at(notes, i)) ?: "";
        enum subject_note kind = 0;
        char *subject = parse(note, &kind);
        if (!subject || !subjects[kind])
            g_ptr_array_add(merged, g_strdup(note));
        if (subject && !subjects[kind]) {
            subjects[kind] = g_ptr_array_new_with_free_func(g_free);
            places[kind] = merged->len - 1;
        }
        if (subject)
            g_ptr_array_add(subjects[kind], subject);
    }
    for (enum subject_note kind = 0; kind < SUBJECT_NOTE_COUNT; kind++) {
        g_autoptr(GPtrArray) of_kind = subjects[kind];
        if (!of_kind || of_kind->len == 1)
            continue;
        g_free(merged->pdata[places[kind]]);
        merged->pdata[places[kind]] = describe_several(kind, of_kind);
    }
    return merged;
}

static bool affects_row(enum subject_note kind, const char *module, json_object *row) {
    const char *function = doc_string(row, "function") ?: "";
    if (kind >= NOTE_NO_STORED_DEBUG_INFO)
        return doc_is(row, "module", module) && !doc_get(row, "file");
    if (g_str_has_prefix(function, UNNAMED_PREFIX))
        return doc_is(row, "module", module) || !doc_get(row, "module");
    return g_str_has_prefix(function, module) && g_str_has_prefix(function + strlen(module), "+0x");
}

static bool affects_rows(const char *note, json_object *rows) {
    enum subject_note kind = 0;
    g_autofree char *subject = parse(note, &kind);
    if (!subject || kind >= NOTE_SOURCE_LEFT_OUT)
        return true;
    const char *after_side = strstr(subject, ": ");
    for (size_t i = 0; i < doc_length(rows); i++)
        if (affects_row(kind, after_side ? after_side + 2 : subject, doc_at(rows, i)))
            return true;
    return false;
}

/* Whether frames without a name are in a row, or are enough to outrank one. */
static bool has_unnamed_rows(const struct answer *answer) {
    int64_t unnamed = doc_int(answer->quality, "unresolved_frames");
    for (size_t i = 0; i < doc_length(answer->rows); i++) {
        json_object *row = doc_at(answer->rows, i);
        const char *function = doc_string(row, "function");
        if (function &&
            (strstr(function, "+0x") || g_str_has_prefix(function, UNNAMED_PREFIX) ||
             (doc_get(row, "samples") && !answer->is_unnamed_negligible && unnamed >= doc_int(row, "samples"))))
            return true;
    }
    return false;
}

void subject_notes_drop_unshown(struct answer *answer) {
    if (!has_unnamed_rows(answer))
        doc_set_int(answer->quality, "unresolved_frames", 0);
    json_object *notes = doc_get(answer->quality, "notes");
    for (size_t i = doc_length(notes); i-- > 0;)
        if (!affects_rows(json_object_get_string(doc_at(notes, i)) ?: "", answer->rows))
            json_object_array_del_idx(notes, i, 1);
}
