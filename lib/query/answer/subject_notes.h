/* The notes that an answer has once for each module, source file or metric. Text gives each kind one line. */
#pragma once

#include "query/answer/answer.h"

enum subject_note {
    NOTE_NO_RECORDED_SYMBOLS, /* these say why a module's functions have no names */
    NOTE_NO_BUILD_ID,
    NOTE_NO_STORED_SYMBOLS,
    NOTE_STRIPPED,
    NOTE_NO_STORED_DEBUG_INFO, /* these, why they have no lines */
    NOTE_NO_DEBUG_INFO,
    NOTE_SOURCE_LEFT_OUT, /* these are about a source file */
    NOTE_SOURCE_UNREADABLE,
    NOTE_SOURCE_NEWER,
    NOTE_ONLY_BASE_PER_OP, /* these are about a benchmark */
    NOTE_ONLY_CANDIDATE_PER_OP,
    NOTE_ONLY_IN_BASE, /* these are about a metric */
    NOTE_ONLY_IN_CANDIDATE,
    SUBJECT_NOTE_COUNT
};

void subject_note_add(struct answer *answer, enum subject_note kind, const char *subject);

/* The strings of a list of notes, with those of each kind merged in the place of the first. */
GPtrArray *subject_notes_merge(json_object *notes);

/* Removes the notes on modules that lack no name or line in the answer's rows, and the count of frames without a name
 * if those cannot change the rows. */
void subject_notes_drop_unshown(struct answer *answer);
