// For tests. Its input is two words: what to do, and a number n.
#include "openvm.h"

enum { FIBONACCI, EXIT_WITH_7, ILLEGAL_INSTRUCTION, LOAD_FROM_N, JUMP_TO_N };

int main(void) {
    next_input();
    input_word();
    u32 task = input_word(), n = input_word();
    if (task == EXIT_WITH_7) EXIT(7);
    if (task == ILLEGAL_INSTRUCTION) __builtin_trap();
    if (task == LOAD_FROM_N) n = *(volatile u32 *)n;
    if (task == JUMP_TO_N) ((void (*)(void))n)();

    u32 a = 0, b = 1;
    while (n--) {
        u32 next = a + b;
        a = b, b = next;
    }
    reveal(0, a);
    return 0;
}
