// For tests. Its input is two words: what to do, and a number n.
#include "openvm.h"

enum { FIBONACCI, EXIT_WITH_7, ILLEGAL_INSTRUCTION, LOAD_FROM_N, JUMP_TO_N, SUM_SQUARES };

// Through memory that grows as the run goes on, with a line printed half way.
static u32 sum_squares(u32 n) {
    volatile u32 *heap = (u32 *)0x00210000;
    u32 sum = 0, stride = 3000;
    for (u32 i = 0; i < n; i++) heap[i * stride] = i * i;
    print("half way\n", 9);
    for (u32 i = 0; i < n; i++) sum += heap[i * stride];
    return sum;
}

int main(void) {
    next_input();
    input_word();
    u32 task = input_word(), n = input_word();
    if (task == EXIT_WITH_7) EXIT(7);
    if (task == ILLEGAL_INSTRUCTION) __builtin_trap();
    if (task == LOAD_FROM_N) n = *(volatile u32 *)n;
    if (task == JUMP_TO_N) ((void (*)(void))n)();

    u32 a = 0, b = 1;
    for (u32 i = 0; task != SUM_SQUARES && i < n; i++) {
        u32 next = a + b;
        a = b, b = next;
    }
    reveal(0, task == SUM_SQUARES ? sum_squares(n) : a);
    return 0;
}
