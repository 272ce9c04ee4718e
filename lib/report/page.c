/* The page: its markup, styles and script, which the build embeds from page/, around the data. */
#include "query/answer/quality_text.h"
#include "report/name_pieces.h"
#include "report/report.h"

enum {
    GAPS_SHOWN = 20
};

static const unsigned char report_markup[] = {
#include "page-markup.h"
    0};
static const unsigned char report_styles[] = {
#include "page-styles.h"
    0};
static const unsigned char report_script[] = {
#include "page-script.h"
    0};

/* Quality notes are worded here, since the host that gathered the data may run an older release. */
static void add_quality_notes(json_object *recording) {
    g_autoptr(GPtrArray) notes = quality_text_lines_with_gaps(doc_get(recording, "quality"), GAPS_SHOWN);
    json_object *list = doc_add_list(recording, "caveats");
    for (unsigned i = 0; i < notes->len; i++)
        json_object_array_add(list, json_object_new_string(notes->pdata[i]));
}

/* Escapes '<', so that no name can close the <script> element that holds the data. */
static void append_data(GString *page, json_object *recordings, json_object *comparison) {
    g_autoptr(json_object) data = json_object_new_object();
    doc_set_string(data, "release", RINGSIDE_VERSION);
    doc_set(data, "recordings", json_object_get(recordings));
    doc_set(data, "comparison", json_object_get(comparison));
    g_autofree char *text = doc_to_json(data);
    const char *rest = text;
    for (const char *at = NULL; (at = strchr(rest, '<')); rest = at + 1)
        g_string_append(g_string_append_len(page, rest, at - rest), "\\u003c");
    g_string_append(page, rest);
}

static char *script_hash(void) {
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    uint8_t digest[256 / 8];
    g_checksum_update(checksum, report_script, sizeof report_script - 1);
    g_checksum_get_digest(checksum, digest, &(gsize){sizeof digest});
    return g_base64_encode(digest, sizeof digest);
}

char *report_page(json_object *recordings, json_object *comparison) {
    for (size_t i = 0; i < doc_length(recordings); i++) {
        add_quality_notes(doc_at(recordings, i));
        name_pieces_share(doc_at(recordings, i));
    }
    g_autofree char *hash = script_hash();
    GString *page = g_string_new(NULL);
    g_string_printf(page,
                    "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
                    "<meta http-equiv=\"Content-Security-Policy\" "
                    "content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-%s'\">\n"
                    "<style>\n%s</style>\n%s<script id=\"data\" type=\"application/json\">",
                    hash, report_styles, report_markup);
    append_data(page, recordings, comparison);
    g_string_append_printf(page, "</script>\n<script>%s</script>\n</html>\n", report_script);
    return g_string_free(page, FALSE);
}
