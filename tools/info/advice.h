/* What the facts come to: how much can be pinned, and what to do about whatever is in the way. */
#ifndef PINMEM_INFO_ADVICE_H
#define PINMEM_INFO_ADVICE_H

#include "tools/info/facts.h"

struct info_note {
    const char *id; /* a fixed word, for scripts */
    char problem[INFO_TEXT];
    char remedy[INFO_TEXT]; /* "" when the problem's own text gives it */
};

struct info_advice {
    uint64_t can_pin;   /* 0 when a program would fail at its first allocation */
    const char *reason; /* a fixed word for what sets that figure */
    const char *reason_text;
    int note_count;
    struct info_note notes[8 + INFO_SETTINGS];
};

void info_advise(const struct info_facts *facts, struct info_advice *advice);

#endif
