/* A library that nobody asked for. */
#include <stdio.h>

/* As a plugin, it is loaded even into a program that calls no runtime. */
const char roctap_plugin_info[] = "decoy";

__attribute__((constructor)) static void announce(void) { puts("the decoy was loaded"), fflush(stdout); }
