#include "src/os/text.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>

/* The length of the well-formed UTF-8 character that starts here, or 0. */
static size_t text_character_length(const unsigned char *at) {
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    if (at[0] < 0x80) return 1;
    if (at[0] < 0xc0 || at[0] >= 0xf8) return 0;
    size_t length = at[0] < 0xe0 ? 2 : at[0] < 0xf0 ? 3 : 4;
    uint32_t code = at[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80) return 0;
        code = code << 6 | (at[i] & 0x3fU);
    }
    return code < least[length] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff) ? 0 : length;
}

size_t pinm_text_quote(char *out, size_t capacity, const char *text) {
    const size_t longest_escape = 6, ending = sizeof "...\"";
    const unsigned char *at = (const unsigned char *)(text ? text : "");
    size_t used = 0;
    out[used++] = '"';
    while (*at && used + longest_escape + ending <= capacity) {
        size_t length = text_character_length(at);
        if (length == 0) {
            used += (size_t)snprintf(out + used, capacity - used, "\\\\x%02x", *at++);
        } else if (*at < 0x20 || *at == 0x7f) {
            used += (size_t)snprintf(out + used, capacity - used, "\\u%04x", *at++);
        } else {
            if (*at == '"' || *at == '\\') out[used++] = '\\';
            memcpy(out + used, at, length);
            used += length;
            at += length;
        }
    }
    return used + (size_t)snprintf(out + used, capacity - used, "%s\"", *at ? "..." : "");
}
