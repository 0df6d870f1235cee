// Reveals pi to 30 decimals as text, by the spigot of Rabinowitz and Wagon.
#include "openvm.h"

// Two guard digits settle the carries.
enum { DIGITS = 33, TERMS = 10 * DIGITS / 3 + 2 };

int main(void) {
    u32 terms[TERMS], digits[DIGITS];
    for (u32 i = 0; i < TERMS; i++) terms[i] = 2;
    for (u32 place = 0; place < DIGITS; place++) {
        u32 carry = 0;
        for (u32 i = TERMS - 1; i > 0; i--) {
            u32 value = 10 * terms[i] + carry;
            terms[i] = value % (2 * i + 1);
            carry = value / (2 * i + 1) * i;
        }
        carry += 10 * terms[0];
        terms[0] = carry % 10;
        digits[place] = carry / 10;
    }
    for (u32 place = DIGITS - 1; place > 0; place--) {
        digits[place - 1] += digits[place] / 10;
        digits[place] %= 10;
    }

    u32 word = 0;
    for (u32 i = 0; i < 32; i++) {
        u32 character = i == 1 ? '.' : '0' + digits[i - (i > 0)];
        word = word >> 8 | character << 24;
        if (i % 4 == 3) reveal(i / 4, word);
    }
    return 0;
}
