// The little that a freestanding C guest needs of OpenVM. `cargo xtask guests` builds the guests.
#pragma once

typedef unsigned int u32;

// Only code 0 can be proved.
#define EXIT(code) __asm__ volatile(".insn i 0x0b, 0, x0, x0, " #code)

__asm__(".globl _start\n"
        "_start:\n"
        "    li sp, 0x00200400\n"
        "    call main\n"
        "    .insn i 0x0b, 0, x0, x0, 0\n");

// The next word of the current input. The first is its length in bytes.
static inline u32 input_word(void) {
    u32 word;
    __asm__ volatile(".insn i 0x0b, 1, %0, x0, 0" : : "r"(&word) : "memory");
    return word;
}

static inline void next_input(void) { __asm__ volatile(".insn i 0x0b, 3, x0, x0, 0"); }

static inline void print(const char *text, u32 len) {
    __asm__ volatile(".insn i 0x0b, 3, %0, %1, 1" : : "r"(text), "r"(len) : "memory");
}

// Makes a word public. There are eight.
static inline void reveal(u32 index, u32 word) {
    __asm__ volatile(".insn i 0x0b, 2, %0, %1, 0" : : "r"(4 * index), "r"(word));
}
