/* A temporary working directory and an arena for one test. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* base/error.h has a macro of the same name. */
#undef fail

#include "base/error.h"
#include "base/text.h"

extern struct sandbox {
    struct arena *arena;
    const char *path;
    struct error err;
} sandbox;

#define SANDBOXED(test) cmocka_unit_test_setup_teardown(test, sandbox_enter, sandbox_leave)
int sandbox_enter(void **state);
int sandbox_leave(void **state);

/* Runs shell lines, which must succeed, and returns their trimmed output. git needs no set-up. */
const char *sandbox_sh(const char *script);

void assert_contains(const char *text, const char *part);
/* Takes the result of an operation that was given &sandbox.err. */
void assert_succeeds(int result);
void assert_fails(int result, enum error_kind kind, const char *part);
