/* Words out of bytes, and bits out of words. */

#include <stddef.h>
#include <stdint.h>

/* Little-endian on any machine; compilers make one load of each. */
static inline uint32_t load32(const uint8_t *at) {
    return at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24;
}

static inline uint64_t load64(const uint8_t *at) { return load32(at) | (uint64_t)load32(at + 4) << 32; }

/* The place of the lowest bit that is set. There must be one. */
static inline size_t lowest_bit(uint64_t word) {
#if defined(__GNUC__) && !defined(TBBRIDGE_PORTABLE)
    return (size_t)__builtin_ctzll(word);
#else
    size_t place = 0;
    while (!(word >> place & 1)) place++;
    return place;
#endif
}
