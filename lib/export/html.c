/* The report, as a page or as the data for one. */
#include "export/formats.h"
#include "report/report.h"

int export_html(const struct request *request, FILE *out, struct answer *answer, GError **error) {
    json_object *recording = NULL;
    int r = report_gather(request, answer, &recording, error);
    if (r != 0)
        return r;
    g_autoptr(json_object) recordings = json_object_new_array();
    json_object_array_add(recordings, recording);
    g_autofree char *page = report_page(recordings, NULL);
    fputs(page, out);
    return 0;
}

int export_recording(const struct request *request, FILE *out, struct answer *answer, GError **error) {
    g_autoptr(json_object) recording = NULL;
    int r = report_gather(request, answer, &recording, error);
    if (r != 0)
        return r;
    auto_bytes struct bytes encoded = {0};
    doc_encode(recording, &encoded);
    fwrite(encoded.data, 1, encoded.size, out);
    return 0;
}
