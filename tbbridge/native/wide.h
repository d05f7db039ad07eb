/* Unsigned numbers of 128 bits. MSVC has no type for them, so they are pairs of words. Shifts are below 128. */

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t high, low;
} Wide;

/* TBBRIDGE_PORTABLE builds what MSVC gets with any compiler. */
static inline Wide product_of_words(uint64_t a, uint64_t b) {
#if defined(__SIZEOF_INT128__) && !defined(TBBRIDGE_PORTABLE)
    __uint128_t product = (__uint128_t)a * b;
    return (Wide){(uint64_t)(product >> 64), (uint64_t)product};
#else
    uint64_t a_low = (uint32_t)a, a_high = a >> 32, b_low = (uint32_t)b, b_high = b >> 32;
    uint64_t first = a_high * b_low + (a_low * b_low >> 32), second = a_low * b_high + (uint32_t)first;
    return (Wide){a_high * b_high + (first >> 32) + (second >> 32), a * b};
#endif
}

static inline Wide widened(uint64_t word) { return (Wide){0, word}; }

static inline Wide times(Wide a, uint64_t factor) {
    Wide product = product_of_words(a.low, factor);
    return (Wide){product.high + a.high * factor, product.low};
}

static inline Wide plus(Wide a, Wide b) { return (Wide){a.high + b.high + (a.low + b.low < a.low), a.low + b.low}; }

static inline Wide minus(Wide a, Wide b) { return (Wide){a.high - b.high - (a.low < b.low), a.low - b.low}; }

static inline bool exceeds(Wide a, Wide b) { return (a.high > b.high) | ((a.high == b.high) & (a.low > b.low)); }

/* These two shift in two steps, since C leaves a shift by 64 undefined. */

static inline Wide shifted_up(uint64_t word, int shift) {
    return shift < 64 ? (Wide){word >> 1 >> (63 - shift), word << shift} : (Wide){word << (shift - 64), 0};
}

/* The low word of the result. */
static inline uint64_t shifted_down(Wide a, int shift) {
    return shift < 64 ? a.high << 1 << (63 - shift) | a.low >> shift : a.high >> (shift - 64);
}
