// The manifest's words: decimal numbers and quoted strings, with a space or a line end between.
#include "abi/codec.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct og_block {
    struct og_block *next;
    max_align_t bytes[];
};

void *og_blocks_alloc(struct og_block **memory, size_t size) {
    struct og_block *block = calloc(1, sizeof *block + size);
    if (!block)
        return NULL;
    block->next = *memory;
    *memory = block;
    return block->bytes;
}

void og_blocks_free(struct og_block **memory) {
    while (*memory) {
        struct og_block *block = *memory;
        *memory = block->next;
        free(block);
    }
}

bool og_code_require(struct og_codec *codec, bool holds, const char *fault) {
    // The writer goes on regardless, so that its mistake shows when the text is read.
    if (!holds && !codec->put && codec->status == OPGEN_OK) {
        codec->status = OPGEN_BAD_MODULE;
        codec->fault = fault;
    }
    return codec->status == OPGEN_OK;
}

static void *codec_alloc(struct og_codec *codec, size_t size) {
    void *memory = og_blocks_alloc(codec->memory, size);
    if (!memory)
        codec->status = OPGEN_NO_MEMORY;
    return memory;
}

static void put_word(struct og_codec *codec, const char *word) {
    if (codec->mid_line)
        codec->put(codec->context, " ", 1);
    codec->put(codec->context, word, strlen(word));
    codec->mid_line = true;
}

void og_code_line(struct og_codec *codec) {
    if (codec->put && codec->mid_line)
        codec->put(codec->context, "\n", 1);
    codec->mid_line = false;
}

static bool skip_byte(struct og_codec *codec, char byte) {
    bool found = codec->at < codec->end && *codec->at == byte;
    codec->at += found;
    return found;
}

// Every word is followed by a separator, so text that was cut within a number is noticed.
static bool end_word(struct og_codec *codec) {
    return og_code_require(codec, skip_byte(codec, ' ') || skip_byte(codec, '\n'),
                           "a word does not end");
}

static bool digit_is_next(const struct og_codec *codec) {
    return codec->at < codec->end && *codec->at >= '0' && *codec->at <= '9';
}

static uint64_t read_natural(struct og_codec *codec) {
    uint64_t value = 0;
    og_code_require(codec, digit_is_next(codec), "a number is missing");
    while (codec->status == OPGEN_OK && digit_is_next(codec)) {
        unsigned digit = (unsigned)(*codec->at++ - '0');
        og_code_require(codec, value <= (UINT64_MAX - digit) / 10, "a number is too large");
        value = value * 10 + digit;
    }
    return codec->status == OPGEN_OK && end_word(codec) ? value : 0;
}

void og_code_u64(struct og_codec *codec, uint64_t *value) {
    if (codec->put) {
        char word[24];
        snprintf(word, sizeof word, "%" PRIu64, *value);
        put_word(codec, word);
    } else {
        *value = read_natural(codec);
    }
}

void og_code_i64(struct og_codec *codec, int64_t *value, int64_t low, int64_t high) {
    if (codec->put) {
        char word[24];
        snprintf(word, sizeof word, "%" PRId64, *value);
        put_word(codec, word);
        return;
    }
    bool negative = codec->status == OPGEN_OK && skip_byte(codec, '-');
    uint64_t magnitude = read_natural(codec);
    int64_t read = (int64_t)(negative ? 0 - magnitude : magnitude);
    bool fits = (read < 0) == negative && read >= low && read <= high;
    *value = og_code_require(codec, fits, "a number is out of range") ? read : low;
}

void og_code_int(struct og_codec *codec, int *value, int low, int high) {
    OG_CODE_RANGE(codec, *value, low, high);
}

void og_code_mask(struct og_codec *codec, uint32_t *value, int count) {
    OG_CODE_ENUM(codec, *value, (int64_t)1 << count);
}

void og_code_u32(struct og_codec *codec, uint32_t *value) {
    og_code_mask(codec, value, 32);
}

void og_code_bool(struct og_codec *codec, bool *value) {
    OG_CODE_ENUM(codec, *value, 2);
}

void og_code_type(struct og_codec *codec, opgen_type *value, bool or_none) {
    OG_CODE_RANGE(codec, *value, or_none ? OG_NO_TYPE : OPGEN_F16, OG_TYPE_END - 1);
}

// A byte that is not printable ASCII, a quote or a percent sign is "%" and two hex digits.
static void write_string(struct og_codec *codec, const char *string) {
    put_word(codec, "\"");
    for (const char *at = string; *at; at++) {
        char escape[4];
        if (*at >= ' ' && *at <= '~' && *at != '"' && *at != '%')
            codec->put(codec->context, at, 1);
        else
            codec->put(codec->context, escape,
                       (size_t)snprintf(escape, sizeof escape, "%%%02x", (unsigned char)*at));
    }
    codec->put(codec->context, "\"", 1);
}

static char read_escape(struct og_codec *codec, const char *end) {
    static const char digits[16] = "0123456789abcdef";
    int byte = 0;
    for (int i = 0; i < 2; i++) {
        const char *digit = codec->at < end ? memchr(digits, *codec->at++, sizeof digits) : NULL;
        og_code_require(codec, digit != NULL, "a string has a bad escape");
        byte = byte * 16 + (digit ? (int)(digit - digits) : 0);
    }
    return (char)byte;
}

static const char *read_string(struct og_codec *codec) {
    const char *end = NULL;
    if (codec->status == OPGEN_OK && skip_byte(codec, '"'))
        end = memchr(codec->at, '"', (size_t)(codec->end - codec->at));
    og_code_require(codec, end != NULL, "a string is missing");
    char *string = end ? codec_alloc(codec, (size_t)(end - codec->at) + 1) : NULL;
    if (!string)
        return "";
    for (char *out = string; codec->at < end; out++) {
        *out = *codec->at++;
        if (*out == '%')
            *out = read_escape(codec, end);
    }
    codec->at++;
    return end_word(codec) ? string : "";
}

void og_code_string(struct og_codec *codec, const char **value) {
    if (codec->put)
        write_string(codec, *value ? *value : "");
    else
        *value = read_string(codec);
}

void *og_code_count(struct og_codec *codec, int *count, int most, size_t item_size) {
    og_code_int(codec, count, 0, most);
    if (codec->put || *count == 0)
        return NULL;
    // An item takes two bytes at least, which keeps memory in proportion to the text.
    bool fits = og_code_require(codec, *count <= (codec->end - codec->at) / 2, "it ends early");
    void *items = fits ? codec_alloc(codec, (size_t)*count * item_size) : NULL;
    if (!items)
        *count = 0;
    return items;
}
