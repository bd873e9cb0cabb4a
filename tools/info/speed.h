/* The measurements of pinmem-info --bench. */
#ifndef PINMEM_INFO_SPEED_H
#define PINMEM_INFO_SPEED_H

#include "tools/info/facts.h"

struct info_rate {
    char key[48], label[48];
    const char *unit;
    double figure;
};

struct info_speed {
    size_t bytes; /* of each pin and copy */
    int count;
    struct info_rate rates[4 + 4 * INFO_DEVICES];
    char failure[INFO_TEXT]; /* what ended the measuring early, or "" */
};

/* Pins at most half of can_pin, and shows its progress on stderr. */
void info_speed_measure(struct info_speed *speed, uint64_t can_pin, int device_count);

#endif
