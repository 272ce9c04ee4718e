#include "base/typed_time.h"

#include <stdbool.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/units.h"

#define SECONDS_MAX INT64_C(8000000000)
#define DAY_S INT64_C(86400)

/* A range such as 23:00 to 01:00 crosses midnight if that makes it shorter than this. Otherwise it is an error. */
#define OVERNIGHT_MAX_NS (DAY_S / 2 * NS_PER_S)

enum {
    TEXT_SIZE_MAX = 100,
    DAYS_BACK_MAX = 8 * 366 /* to the last 29 February */
};

/* Numbers are 0 where they were not typed. */
struct time_fields {
    int year, month, day, weekday;
    bool is_today, is_yesterday, has_time;
    int hour, minute, second;
    int64_t fraction_ns;
    bool has_zone;
    int zone_offset_s;
    bool has_unknown_zone;
};

/* The digits after the decimal point, in ns. A double lacks the precision for them together with Unix seconds. */
static int64_t fraction_ns(const char *text) {
    const char *digit = strpbrk(text, ".,");
    int64_t ns = 0;
    for (int64_t scale = NS_PER_S / 10; digit && scale && g_ascii_isdigit(*++digit); scale /= 10)
        ns += (*digit - '0') * scale;
    return ns;
}

/* The capture groups, from index 1, if the pattern matches the whole word; else NULL. The pattern's last group must
 * take part in every match. */
static GStrv match_word(const char *pattern, const char *word) {
    g_autofree char *whole = g_strconcat("^", pattern, "$", NULL);
    g_auto(GStrv) parts = g_regex_split_simple(whole, word, G_REGEX_CASELESS, 0);
    return g_strv_length(parts) > 2 ? g_steal_pointer(&parts) : NULL;
}

static int number_in(const char *digits) {
    return (int)strtol(digits, NULL, 10);
}

/* The position, from 1, of the name that starts with `word`; or 0. */
static int position_of(const char *word, const char *const *names) {
    for (int i = 0; strlen(word) >= 3 && names[i]; i++)
        if (g_ascii_strncasecmp(word, names[i], strlen(word)) == 0)
            return i + 1;
    return 0;
}

static bool set_once(int *field, int value) {
    bool was_unset = !*field;
    *field = value;
    return was_unset && value;
}

static bool set_zone(struct time_fields *fields, int offset_s) {
    bool agrees = !fields->has_zone || fields->zone_offset_s == offset_s;
    fields->has_zone = true;
    fields->zone_offset_s = offset_s;
    return agrees;
}

/* Abbreviations such as CST are ambiguous, so only the local zone's standard and summer names are accepted. */
static bool read_zone(struct time_fields *fields, const char *word, int64_t now_ns) {
    g_auto(GStrv) offset = match_word("([-+])([01]\\d):?([0-5]\\d|)", word);
    if (offset)
        return set_zone(fields, (*offset[1] == '-' ? -60 : 60) * (60 * number_in(offset[2]) + number_in(offset[3])));
    if (g_regex_match_simple("^(Z|UTC|GMT)$", word, G_REGEX_CASELESS, 0))
        return set_zone(fields, 0);
    g_autoptr(GTimeZone) local = g_time_zone_new_local();
    for (int64_t days_back = 0; days_back < 365; days_back += 91) {
        int interval = g_time_zone_find_interval(local, G_TIME_TYPE_UNIVERSAL, now_ns / NS_PER_S - days_back * DAY_S);
        if (g_ascii_strcasecmp(word, g_time_zone_get_abbreviation(local, interval)) == 0)
            return set_zone(fields, g_time_zone_get_offset(local, interval));
    }
    fields->has_unknown_zone = g_regex_match_simple("^[A-Z]{3,5}$", word, 0, 0);
    return false;
}

/* "am", "pm" or a zone. */
static bool read_suffix(struct time_fields *fields, const char *word, int64_t now_ns) {
    if (!g_regex_match_simple("^[ap]m$", word, G_REGEX_CASELESS, 0))
        return read_zone(fields, word, now_ns);
    bool is_valid = fields->has_time && fields->hour >= 1 && fields->hour <= 12;
    fields->hour = fields->hour % 12 + (g_ascii_tolower(*word) == 'p' ? 12 : 0);
    return is_valid;
}

static bool read_time_of_day(struct time_fields *fields, const char *word, int64_t now_ns) {
    g_auto(GStrv) clock = match_word("([01]?\\d|2[0-3]):([0-5]\\d)(?::([0-5]\\d(?:[.,]\\d+)?))?(\\D.*|)", word);
    if (!clock || fields->has_time)
        return false;
    fields->has_time = true;
    fields->hour = number_in(clock[1]);
    fields->minute = number_in(clock[2]);
    fields->second = number_in(clock[3]);
    fields->fraction_ns = fraction_ns(clock[3]);
    return !*clock[4] || read_suffix(fields, clock[4], now_ns);
}

static bool read_word(struct time_fields *fields, const char *word, int64_t now_ns) {
    static const char *const weekdays[] = {"monday", "tuesday",  "wednesday", "thursday",
                                           "friday", "saturday", "sunday",    NULL};
    static const char *const months[] = {"january", "february",  "march",   "april",    "may",      "june", "july",
                                         "august",  "september", "october", "november", "december", NULL};
    g_auto(GStrv) date = match_word("(\\d{4})-(\\d\\d)-(\\d\\d)(T.+|)", word);
    if (date)
        return set_once(&fields->year, number_in(date[1])) && set_once(&fields->month, number_in(date[2])) &&
               set_once(&fields->day, number_in(date[3])) &&
               (!*date[4] || read_time_of_day(fields, date[4] + 1, now_ns));
    if (g_regex_match_simple("^(\\d\\d?|\\d{4})$", word, 0, 0))
        return set_once(strlen(word) > 2 ? &fields->year : &fields->day, number_in(word));
    if (g_ascii_isdigit(*word))
        return read_time_of_day(fields, word, now_ns);
    if (position_of(word, weekdays))
        return set_once(&fields->weekday, position_of(word, weekdays));
    if (position_of(word, months))
        return set_once(&fields->month, position_of(word, months));
    if (g_ascii_strcasecmp(word, "today") == 0)
        return fields->is_today = true;
    if (g_ascii_strcasecmp(word, "yesterday") == 0)
        return fields->is_yesterday = true;
    return read_suffix(fields, word, now_ns);
}

static bool has_day(const struct time_fields *fields) {
    return fields->day || fields->weekday || fields->is_today || fields->is_yesterday;
}

static bool read_fields(const char *text, int64_t now_ns, struct time_fields *fields) {
    if (strlen(text) > TEXT_SIZE_MAX || !g_str_is_ascii(text))
        return false;
    g_auto(GStrv) words = g_regex_split_simple(",?\\s+", text, 0, 0);
    for (char **word = words; *word; word++)
        if (**word && !read_word(fields, *word, now_ns))
            return false;
    return (fields->has_time || has_day(fields)) && !fields->month == !fields->day && (!fields->year || fields->day) &&
           (fields->day > 0) + fields->is_today + fields->is_yesterday <= 1;
}

static GTimeZone *zone_of(const struct time_fields *fields) {
    return fields->has_zone ? g_time_zone_new_offset(fields->zone_offset_s) : g_time_zone_new_local();
}

/* The date of `time_ns` in the fields' zone, plus `days`. */
static GDate date_at(const struct time_fields *fields, int64_t time_ns, int days) {
    g_autoptr(GTimeZone) zone = zone_of(fields);
    g_autoptr(GDateTime) utc = g_date_time_new_from_unix_utc(time_ns / NS_PER_S);
    g_autoptr(GDateTime) time = g_date_time_to_timezone(utc, zone);
    GDate date = {0};
    g_date_set_dmy(&date, (GDateDay)g_date_time_get_day_of_month(time), (GDateMonth)g_date_time_get_month(time),
                   (GDateYear)g_date_time_get_year(time));
    g_date_set_julian(&date, (guint32)((int)g_date_get_julian(&date) + days));
    return date;
}

/* The fields' time of day on that date. False if the date contradicts them. */
static bool time_on(const struct time_fields *fields, GDate date, int64_t *ret_ns) {
    if ((fields->weekday && (int)g_date_get_weekday(&date) != fields->weekday) ||
        (fields->day && (g_date_get_day(&date) != fields->day || (int)g_date_get_month(&date) != fields->month)))
        return false;
    g_autoptr(GTimeZone) zone = zone_of(fields);
    g_autoptr(GDateTime) time = g_date_time_new(zone, g_date_get_year(&date), (int)g_date_get_month(&date),
                                                g_date_get_day(&date), fields->hour, fields->minute, fields->second);
    if (!time || g_date_time_to_unix(time) < 0 || g_date_time_to_unix(time) > SECONDS_MAX)
        return false;
    *ret_ns = g_date_time_to_unix(time) * NS_PER_S + fields->fraction_ns;
    return true;
}

static bool resolve_fields(const struct time_fields *fields, int64_t now_ns, int64_t *ret_ns) {
    GDate date = date_at(fields, now_ns, -fields->is_yesterday);
    if (fields->year) {
        if (!g_date_valid_dmy((GDateDay)fields->day, (GDateMonth)fields->month, (GDateYear)fields->year))
            return false;
        g_date_set_dmy(&date, (GDateDay)fields->day, (GDateMonth)fields->month, (GDateYear)fields->year);
    }
    if (fields->year || fields->is_today || fields->is_yesterday)
        return time_on(fields, date, ret_ns);
    /* A weekday that does not fit a date without a year is a mistake, not a way to name an earlier year. */
    for (int back = 0; back < (fields->weekday ? 367 : DAYS_BACK_MAX); back++, g_date_subtract_days(&date, 1))
        if (time_on(fields, date, ret_ns) && *ret_ns <= now_ns)
            return true;
    return false;
}

static bool parse_iso_8601(const char *text, int64_t *ret_ns) {
    g_autoptr(GTimeZone) zone = g_time_zone_new_local();
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(text, zone);
    if (!time || g_date_time_to_unix(time) < 0 || g_date_time_to_unix(time) > SECONDS_MAX)
        return false;
    *ret_ns = g_date_time_to_unix(time) * NS_PER_S + fraction_ns(text);
    return true;
}

static bool parse_epoch(const char *text, int64_t *ret_ns) {
    g_autofree char *whole = g_strndup(text, strcspn(text, "."));
    uint64_t seconds = 0;
    if (!g_regex_match_simple("^\\d+(\\.\\d+)?$", text, 0, 0) ||
        parse_number(whole, 0, SECONDS_MAX, &seconds, NULL) < 0)
        return false;
    *ret_ns = (int64_t)seconds * NS_PER_S + fraction_ns(text);
    return true;
}

static bool parse_relative(const char *text, int64_t now_ns, int64_t *ret_ns) {
    g_autofree char *length = *text == '-'                     ? g_strdup(text + 1)
                              : g_str_has_suffix(text, " ago") ? g_strndup(text, strlen(text) - strlen(" ago"))
                                                               : g_strdup(g_str_equal(text, "now") ? "0" : "");
    int64_t ago_ns = 0;
    if (parse_duration(length, &ago_ns, NULL) != 0)
        return false;
    *ret_ns = now_ns - ago_ns;
    return true;
}

static char *clean_input(const char *text) {
    return g_strstrip(g_utf8_make_valid(text, -1));
}

int parse_time(const char *text, int64_t now_ns, int64_t *ret_ns, GError **error) {
    g_autofree char *time = clean_input(text);
    struct time_fields fields = {0};
    int64_t ns = 0;
    bool is_valid = *time == '@' ? parse_epoch(time + 1, &ns)
                                 : parse_relative(time, now_ns, &ns) || parse_iso_8601(time, &ns) ||
                                       (read_fields(time, now_ns, &fields) && resolve_fields(&fields, now_ns, &ns));
    if (fields.has_unknown_zone && fields.has_time)
        return error_set(error, ERROR_USAGE, "the zone in '%s' is neither UTC nor the local one; write it as +01:00",
                         text);
    if (!is_valid)
        return error_set(error, ERROR_USAGE,
                         "'%s' is not a time such as -40s, '5m ago', 14:05, 'yesterday 03:10', 2026-03-01T14:05:00Z or "
                         "@1772373900",
                         text);
    *ret_ns = ns;
    return 0;
}

/* One end of a range. */
struct range_end {
    struct time_fields fields;
    bool is_relative, is_time_only;
};

static struct range_end parse_range_end(const char *text, int64_t now_ns) {
    g_autofree char *time = clean_input(text);
    struct range_end end = {.is_relative = parse_relative(time, now_ns, &(int64_t){0})};
    end.is_time_only = read_fields(time, now_ns, &end.fields) && !has_day(&end.fields);
    return end;
}

/* Puts a time without a date on the day of the range's other end, by default in that end's zone. `step` is 1 if the
 * time belongs after the other end, and -1 if before. */
static int64_t align_to_other_end(struct time_fields time_only, const struct range_end *other, int64_t other_ns,
                                  int step, int64_t fallback_ns) {
    if (!time_only.has_zone && other->fields.has_zone)
        set_zone(&time_only, other->fields.zone_offset_s);
    int64_t same_day_ns = fallback_ns, next_day_ns = fallback_ns;
    time_on(&time_only, date_at(&time_only, other_ns, 0), &same_day_ns);
    time_on(&time_only, date_at(&time_only, other_ns, step), &next_day_ns);
    bool crosses_midnight = step * (same_day_ns - other_ns) < 0 && step * (next_day_ns - other_ns) < OVERNIGHT_MAX_NS;
    return crosses_midnight ? next_day_ns : same_day_ns;
}

void align_time_range(const char *since, const char *until, int64_t now_ns, int64_t *since_ns, int64_t *until_ns) {
    struct range_end first = parse_range_end(since, now_ns), last = parse_range_end(until, now_ns);
    /* parse_time put a weekday or a date without a year a week or a year back if its time is still to come today. */
    if (*until_ns < *since_ns && has_day(&last.fields) && !last.fields.year && !last.fields.is_yesterday)
        time_on(&last.fields, date_at(&last.fields, now_ns, 0), until_ns);
    bool is_dated = !first.is_time_only && !first.is_relative;
    if (last.is_time_only && (is_dated || *until_ns < *since_ns || (first.fields.has_zone && !last.fields.has_zone)))
        *until_ns = align_to_other_end(last.fields, &first, *since_ns, 1, *until_ns);
    else if (first.is_time_only && !last.is_time_only && !last.is_relative)
        *since_ns = align_to_other_end(first.fields, &last, *until_ns, -1, *since_ns);
}
