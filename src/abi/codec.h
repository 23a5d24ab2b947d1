// The manifest's text form. One function describes each struct, and serves to write and to read it:
//
//     static void code_point(struct og_codec *codec, struct point *point) {
//         og_code_int(codec, &point->x, 0, 99);
//         OG_CODE_ENUM(codec, point->colour, COLOUR_COUNT);
//     }
//
// Writing changes nothing. Reading starts from zeroed structs. After the first fault every number
// reads as its lower bound, every string as "" and every array as empty, so a description tests for
// failure (og_code_require) only before it indexes with what it has read.
#ifndef OPGEN_ABI_CODEC_H
#define OPGEN_ABI_CODEC_H

#include "abi/kernel.h"

struct og_codec {
    int version; // of the format
    // Writing, if `put` is set.
    void (*put)(void *context, const char *bytes, size_t length);
    void *context;
    bool mid_line;
    // Reading.
    const char *at, *end;
    struct og_block **memory;
    opgen_status status;
    const char *fault; // the first
};

// The bounds are inclusive.
void og_code_int(struct og_codec *codec, int *value, int low, int high);
void og_code_i64(struct og_codec *codec, int64_t *value, int64_t low, int64_t high);
void og_code_u32(struct og_codec *codec, uint32_t *value);
void og_code_u64(struct og_codec *codec, uint64_t *value);
void og_code_bool(struct og_codec *codec, bool *value);
// A set of the first `count` things, a bit each: axes or parameters.
void og_code_mask(struct og_codec *codec, uint32_t *value, int count);
// A real type; `or_none` also allows OG_NO_TYPE.
void og_code_type(struct og_codec *codec, opgen_type *value, bool or_none);
// Any bytes but NUL. NULL is written as "".
void og_code_string(struct og_codec *codec, const char **value);
// Starts a new line of the text, for its readers' sake.
void og_code_line(struct og_codec *codec);

// Rejects the manifest unless `holds`. True if nothing has been rejected so far.
bool og_code_require(struct og_codec *codec, bool holds, const char *fault);

// An enum, or an integer of any type, in [low, high].
#define OG_CODE_RANGE(codec, field, low, high)                                                     \
    do {                                                                                           \
        int64_t coded = (int64_t)(field);                                                          \
        og_code_i64(codec, &coded, low, high);                                                     \
        if (!(codec)->put)                                                                         \
            (field) = (__typeof__(field))coded;                                                    \
    } while (0)

#define OG_CODE_ENUM(codec, field, count) OG_CODE_RANGE(codec, field, 0, (int64_t)(count)-1)

// Codes an array's count and, when reading, allocates it. The caller then codes each item, and must
// code at least one value for each.
#define OG_CODE_ARRAY(codec, items, count, most)                                                   \
    do {                                                                                           \
        void *allocated = og_code_count(codec, &(count), most, sizeof *(items));                   \
        if (!(codec)->put)                                                                         \
            (items) = allocated;                                                                   \
    } while (0)

void *og_code_count(struct og_codec *codec, int *count, int most, size_t item_size);

// Zeroed memory that lasts until og_blocks_free(), or NULL.
void *og_blocks_alloc(struct og_block **memory, size_t size);
void og_blocks_free(struct og_block **memory);

void og_code_signature(struct og_codec *codec, struct og_signature *signature);
// `signature` has been read without fault.
void og_code_program(struct og_codec *codec, const struct og_signature *signature,
                     struct og_program *program);

#endif
