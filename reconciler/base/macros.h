/* Compiler attributes and small macros that every layer uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MUST_CHECK __attribute__((warn_unused_result))
#define PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* `SCOPED(T) *p = ...;` releases p when its scope ends. DEFINE_SCOPED(T, release) enables that. */
#define SCOPED(type) __attribute__((cleanup(scoped_##type))) type
#define DEFINE_SCOPED(type, release)                                                               \
    static inline void scoped_##type(type **handle)                                                \
    {                                                                                              \
        if (*handle) {                                                                             \
            release(*handle);                                                                      \
        }                                                                                          \
    }

/* A NULL-terminated vector of strings. */
#define ARGV(...) ((const char *const[]){ __VA_ARGS__, NULL })
