#include "src/os/size_parse.h"

#include <stdbool.h>
#include <string.h>

__extension__ typedef unsigned __int128 size_wide;

/* Quotes too, since an environment file passes them through. */
#define SIZE_PADDING " \t\r\n\"'"

static bool size_is_digit(char c) {
    return c >= '0' && c <= '9';
}

/* Steps over a lower-case word if the text starts with it in either case. */
static bool size_take(const char **text, const char *word) {
    size_t length = 0;
    for (; word[length]; length++) {
        if (((*text)[length] | 0x20) != word[length]) return false;
    }
    *text += length;
    return true;
}

static uint64_t size_take_unit(const char **text) {
    static const char *const prefixes[] = {"k", "m", "g", "t", "p"};
    uint64_t unit = 1;
    for (unsigned i = 0; i < sizeof prefixes / sizeof *prefixes && unit == 1; i++) {
        if (size_take(text, prefixes[i])) unit = UINT64_C(1024) << (10 * i);
    }
    if (unit > 1) size_take(text, "i");
    if (!size_take(text, "bytes")) size_take(text, "b");
    return unit;
}

const char *pinm_size_parse(const char *text, uint64_t whole, uint64_t *bytes) {
    text += strspn(text, SIZE_PADDING);
    if (*text == '-') return "a size cannot be negative";
    if (*text == '+') text++;
    if (!size_is_digit(text[*text == '.'])) return "it does not start with a number";

    size_wide integer = 0;
    for (; size_is_digit(*text); text++) {
        integer = integer * 10 + (unsigned)(*text - '0');
        if (integer > UINT64_MAX) return "it is too large";
    }
    uint64_t fraction = 0, scale = 1;
    if (*text == '.') {
        for (text++; size_is_digit(*text); text++) {
            if (scale > UINT64_MAX / 100) continue;
            fraction = fraction * 10 + (unsigned)(*text - '0');
            scale *= 10;
        }
    }
    if (*text == ',') return "a comma could mean decimals or thousands; use a point for decimals, and no separators";

    text += strspn(text, " \t");
    bool percent = *text == '%';
    text += percent;
    uint64_t unit = percent ? whole : size_take_unit(&text);
    if (text[strspn(text, SIZE_PADDING)]) return "the unit is not one of K, M, G, T, P and %";
    if (percent && integer + (fraction > 0) > 100) return "it is more than 100%";
    if (!percent && unit == 1 && fraction) return "a fraction needs a unit";

    size_wide total = (integer * unit + (size_wide)fraction * unit / scale) / (percent ? 100 : 1);
    if (total > UINT64_MAX) return "it is too large";
    *bytes = (uint64_t)total;
    return NULL;
}
