/* Between these two calls, the processor raises SIGTRAP after each instruction of the thread. */
#pragma once

#define WITH_FLAGS(change) \
    __asm__("pushf; .cfi_adjust_cfa_offset 8; " change ", (%rsp); popf; .cfi_adjust_cfa_offset -8; ret")

__attribute__((naked, no_instrument_function)) static void start_stepping(void) { WITH_FLAGS("orl $0x100"); }
__attribute__((naked, no_instrument_function)) static void stop_stepping(void) { WITH_FLAGS("andl $~0x100"); }
