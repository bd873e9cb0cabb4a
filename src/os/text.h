/* Quoting a user's text, for traces, reports and messages. */
#ifndef PINM_OS_TEXT_H
#define PINM_OS_TEXT_H

#include <stddef.h>

/* Writes text as a JSON string, quotes included: one line of valid UTF-8. A byte that is not valid UTF-8 reads as \xNN
 * once parsed. Text that does not fit in `capacity` >= 16 bytes ends in "...". NULL is "". Returns the length. */
size_t pinm_text_quote(char *out, size_t capacity, const char *text);

struct pinm_quoted_text {
    char text[128];
};

static inline struct pinm_quoted_text pinm_text_quote_short(const char *text) {
    struct pinm_quoted_text quoted;
    pinm_text_quote(quoted.text, sizeof quoted.text, text);
    return quoted;
}

/* For a %s argument. The text lasts to the end of the full expression. */
#define PINM_QUOTE(name) (pinm_text_quote_short(name).text)

#endif
