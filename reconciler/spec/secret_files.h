/* The entries of `files` that hold a secret. Pure. */
#pragma once

#include "spec/field.h"

/* Fills `sealed_files`. Reports each plain file with a secret, and each that cannot be sealed. */
void spec_read_secret_files(struct decoder *decoder, struct spec *spec);
