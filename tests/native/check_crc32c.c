/* The processor's checksum against its definition, with no Python, so that .ci/compilers can run it in an emulator. */

#include <stdio.h>
#include <stdlib.h>

#include "../../tbbridge/native/crc32c.h"

static int fail(const char *message) {
    puts(message);
    return 1;
}

int main(void) {
    static uint8_t data[5000];
    for (size_t i = 0; i < sizeof data; i++) data[i] = (uint8_t)rand();
    crc32c_setup();
    if (crc_update == crc_portable) return fail("the processor's instruction was not chosen");
    if (masked_crc32c((const uint8_t *)"123456789", 9) != 0xC78AB0E5u) return fail("the known checksum differs");
    for (size_t start = 0; start < 8; start++)
        for (size_t size = 0; start + size <= sizeof data; size += start + 1)
            if (crc_update(7, data + start, size) != crc_portable(7, data + start, size)) return fail("a checksum differs");
    return 0;
}
