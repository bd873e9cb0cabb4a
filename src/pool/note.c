#include "src/pool/note.h"

#include <stdlib.h>

static size_t note_bytes(size_t streams) {
    return sizeof(struct pinm_note) + streams * sizeof(struct pinm_stream_id);
}

struct pinm_note **pinm_note_place(struct pinm_block block) {
    struct pinm_extent *extent = block.extent;
    if (!PINM_LOAD(extent->size_class)) return &extent->note;
    if (!extent->notes) extent->notes = malloc(PINM_SLAB_SLOTS * sizeof(struct pinm_note *));
    return extent->notes ? &extent->notes[block.slot] : NULL;
}

struct pinm_note *pinm_note_find(struct pinm_block block) {
    return PINM_LOAD(*pinm_block_state_of(block)) == PINM_LIVE_NOTED ? *pinm_note_place(block) : NULL;
}

size_t pinm_note_size(struct pinm_block block) {
    const struct pinm_note *note = pinm_note_find(block);
    return note ? note->size : pinm_block_size(block);
}

struct pinm_note *pinm_note_create(size_t size) {
    struct pinm_note *note = malloc(note_bytes(2));
    if (note) *note = (struct pinm_note){.size = size, .stream_capacity = 2};
    return note;
}

pinmem_status pinm_note_get(struct pinm_block block, struct pinm_note **note) {
    pinm_block_state *state = pinm_block_state_of(block);
    unsigned char was = PINM_LOAD(*state);
    struct pinm_note **place = pinm_note_place(block);
    if (!place) return PINMEM_ERR_NO_MEMORY;
    if (was != PINM_LIVE_NOTED) {
        struct pinm_note *created = pinm_note_create(pinm_block_size(block));
        if (!created) return PINMEM_ERR_NO_MEMORY;
        if (!(was & PINM_LIVE_MASK) || !pinm_state_change(state, was, PINM_LIVE_NOTED)) {
            free(created);
            return PINMEM_ERR_INVALID_PTR;
        }
        *place = created;
    }
    *note = *place;
    return PINMEM_OK;
}

pinmem_status pinm_note_add_stream(struct pinm_block block, struct pinm_stream_id stream) {
    struct pinm_note *note;
    pinmem_status status = pinm_note_get(block, &note);
    if (status) return status;
    for (size_t i = 0; i < note->stream_count; i++) {
        if (pinm_stream_same(note->streams[i], stream)) return PINMEM_OK;
    }
    if (note->stream_count == note->stream_capacity) {
        struct pinm_note *grown = realloc(note, note_bytes(2 * note->stream_capacity));
        if (!grown) return PINMEM_ERR_NO_MEMORY;
        grown->stream_capacity *= 2;
        *pinm_note_place(block) = note = grown;
    }
    note->streams[note->stream_count++] = stream;
    return PINMEM_OK;
}
