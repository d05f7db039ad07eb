/* CRC-32C, with the processor's instruction if it has one. Call crc32c_setup once before use. */

#include <stddef.h>
#include <stdint.h>

#include "words.h"

#if defined(__x86_64__) && defined(__GNUC__)
#include <nmmintrin.h>
#define CRC_TARGET __attribute__((target("sse4.2")))
#define CRC_AVAILABLE() __builtin_cpu_supports("sse4.2")
#define CRC_WORD(crc, word) (uint32_t)_mm_crc32_u64(crc, word)
#define CRC_HALF_WORD _mm_crc32_u32
#define CRC_BYTE(crc, byte) _mm_crc32_u8(crc, byte)
#elif defined(__aarch64__) && defined(__ARM_FEATURE_CRC32)
#include <arm_acle.h>
#define CRC_TARGET
#define CRC_AVAILABLE() 1
#define CRC_WORD __crc32cd
#define CRC_HALF_WORD __crc32cw
#define CRC_BYTE __crc32cb
#elif defined(__aarch64__) && defined(__linux__) && defined(__GNUC__) && !defined(__clang__)
#include <arm_acle.h>
#include <sys/auxv.h>
#define CRC_TARGET __attribute__((target("+crc")))
#define CRC_AVAILABLE() (getauxval(AT_HWCAP) & HWCAP_CRC32)
#define CRC_WORD __crc32cd
#define CRC_HALF_WORD __crc32cw
#define CRC_BYTE __crc32cb
#endif

/* crc_table[n][byte]: the effect of `byte` when n more bytes follow it. */
static uint32_t crc_table[8][256];

static uint32_t crc_portable(uint32_t crc, const uint8_t *at, size_t size) {
    for (; size >= 8; at += 8, size -= 8) {
        uint64_t word = load64(at) ^ crc;
        crc = 0;
        for (int i = 0; i < 8; i++) crc ^= crc_table[7 - i][word >> 8 * i & 0xFF];
    }
    while (size--) crc = crc >> 8 ^ crc_table[0][(crc ^ *at++) & 0xFF];
    return crc;
}

static uint32_t (*crc_update)(uint32_t crc, const uint8_t *at, size_t size) = crc_portable;

#if defined(CRC_TARGET) && !defined(TBBRIDGE_PORTABLE)
#define CRC_LANE 512

/* crc_shift[n][byte]: what byte n of a CRC becomes after a lane of zeros. */
static uint32_t crc_shift[4][256];

static inline uint32_t crc_past_lane(uint32_t crc) {
    return crc_shift[0][crc & 0xFF] ^ crc_shift[1][crc >> 8 & 0xFF] ^ crc_shift[2][crc >> 16 & 0xFF] ^
           crc_shift[3][crc >> 24];
}

CRC_TARGET static inline uint32_t crc_one_lane(uint32_t crc, const uint8_t *at, size_t size) {
    for (; size >= 8; at += 8, size -= 8) crc = CRC_WORD(crc, load64(at));
    if (size & 4) crc = CRC_HALF_WORD(crc, load32(at));
    for (size_t i = size & 4; i < size; i++) crc = CRC_BYTE(crc, at[i]);
    return crc;
}

/* The instruction takes three cycles but can start in each, so three lanes are three times as fast.
   Kept out of line, so that short records do not pay for its registers. */
CRC_TARGET __attribute__((noinline)) static uint32_t crc_three_lanes(uint32_t crc, const uint8_t *at, size_t size) {
    for (; size >= 3 * CRC_LANE; at += 3 * CRC_LANE, size -= 3 * CRC_LANE) {
        uint32_t second = 0, third = 0;
        for (size_t i = 0; i < CRC_LANE; i += 8) {
            crc = CRC_WORD(crc, load64(at + i));
            second = CRC_WORD(second, load64(at + CRC_LANE + i));
            third = CRC_WORD(third, load64(at + 2 * CRC_LANE + i));
        }
        crc = crc_past_lane(crc_past_lane(crc) ^ second) ^ third;
    }
    return crc_one_lane(crc, at, size);
}

CRC_TARGET static uint32_t crc_hardware(uint32_t crc, const uint8_t *at, size_t size) {
    return size < 3 * CRC_LANE ? crc_one_lane(crc, at, size) : crc_three_lanes(crc, at, size);
}

static void crc_choose_hardware(void) {
    static const uint8_t zeros[CRC_LANE];
    if (!CRC_AVAILABLE()) return;
    for (int n = 0; n < 4; n++)
        for (uint32_t byte = 0; byte < 256; byte++) crc_shift[n][byte] = crc_hardware(byte << 8 * n, zeros, CRC_LANE);
    crc_update = crc_hardware;
}
#else
static void crc_choose_hardware(void) {}
#endif

static void crc32c_setup(void) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0x82F63B78u : 0);
        crc_table[0][byte] = crc;
    }
    for (int n = 1; n < 8; n++)
        for (int byte = 0; byte < 256; byte++)
            crc_table[n][byte] = crc_table[n - 1][byte] >> 8 ^ crc_table[0][crc_table[n - 1][byte] & 0xFF];
    crc_choose_hardware();
}

static inline uint32_t masked_crc32c(const uint8_t *at, size_t size) {
    uint32_t crc = ~crc_update(0xFFFFFFFFu, at, size);
    return (crc >> 15 | crc << 17) + 0xA282EAD8u;
}
