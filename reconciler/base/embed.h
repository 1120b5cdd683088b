/* Files that the build puts into the program: shell scripts, starter specs, schemas. */
#pragma once

/*
 * `EMBED(load_sh, "providers/selfhosted/scripts/load.sh");` at file scope defines `load_sh` as that
 * file's text. The path is from the top of the project, and the Makefile reads it from this line
 * to know when to rebuild.
 */
#define EMBED(name, path)                                                                          \
    __asm__(".pushsection .rodata\n"                                                               \
            ".local " #name "\n" #name ":\n"                                                       \
            ".incbin \"" path "\"\n"                                                               \
            ".byte 0\n"                                                                            \
            ".popsection");                                                                        \
    extern const char name[] __attribute__((visibility("hidden")))
