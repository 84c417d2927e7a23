/* A library to open and close. Builds with another NAME and ROOM have their code at the same
 * offsets, but frames that need other rules to unwind. */
#include "sampled.h"

#ifndef NAME
#define NAME in_part
#define ROOM 200
#endif

APART static void NAME(unsigned long steps) {
    char room[ROOM];
    COUNT_TO(steps);
    __asm__ volatile("" : : "r"(room) : "memory");
}

void run_part(unsigned long steps) { NAME(steps); }
