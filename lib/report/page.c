/* The page: its markup, styles and script, which the build embeds from page/, around the data. */
#include "query/answer/quality_text.h"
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
static char *data_as_text(json_object *recordings, json_object *comparison) {
    g_autoptr(json_object) data = json_object_new_object();
    doc_set_string(data, "release", RINGSIDE_VERSION);
    doc_set(data, "recordings", json_object_get(recordings));
    doc_set(data, "comparison", json_object_get(comparison));
    g_autofree char *text = doc_to_json(data);
    g_auto(GStrv) parts = g_strsplit(text, "<", -1);
    return g_strjoinv("\\u003c", parts);
}

static char *script_hash(void) {
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    uint8_t digest[256 / 8];
    g_checksum_update(checksum, report_script, sizeof report_script - 1);
    g_checksum_get_digest(checksum, digest, &(gsize){sizeof digest});
    return g_base64_encode(digest, sizeof digest);
}

char *report_page(json_object *recordings, json_object *comparison) {
    for (size_t i = 0; i < doc_length(recordings); i++)
        add_quality_notes(doc_at(recordings, i));
    g_autofree char *data = data_as_text(recordings, comparison), *hash = script_hash();
    return g_strconcat("<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
                       "<meta http-equiv=\"Content-Security-Policy\" "
                       "content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-",
                       hash, "'\">\n<style>\n", report_styles, "</style>\n", report_markup,
                       "<script id=\"data\" type=\"application/json\">", data, "</script>\n<script>", report_script,
                       "</script>\n</html>\n", NULL);
}
