/* The tutorial's benchmark: counts the words of a made-up text in a hash table. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef BUCKETS
#define BUCKETS 4096
#endif

struct word {
    struct word *next;
    char text[8];
    int count;
};

static struct word *table[BUCKETS];

__attribute__((noinline)) static void next_word(char *text) {
    static unsigned state = 1;
    state = state * 1103515245 + 12345;
    unsigned number = (state >> 8) % 4000;
    for (int i = 0; i < 7; i++, number = number * 31 / 26 + 7)
        text[i] = (char)('a' + number % 26);
}

__attribute__((noinline)) static unsigned hash(const char *text) {
    unsigned value = 2166136261;
    while (*text)
        value = (value ^ (unsigned char)*text++) * 16777619;
    return value;
}

__attribute__((noinline)) static struct word *lookup(const char *text) {
    struct word **place = &table[hash(text) % BUCKETS];
    while (*place && memcmp((*place)->text, text, 8) != 0)
        place = &(*place)->next;
    if (!*place && (*place = calloc(1, sizeof **place)))
        memcpy((*place)->text, text, 8);
    return *place;
}

int main(void) {
    char text[8] = "";
    int most = 0;
    for (int i = 0; i < 5000000; i++) {
        next_word(text);
        struct word *word = lookup(text);
        if (word && ++word->count > most)
            most = word->count;
    }
    return most == 0;
}
