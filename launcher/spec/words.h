/* Looking up what people type in a list of words that ends with NULL. Letter case is ignored. */
#ifndef LAUNCHER_SPEC_WORDS_H
#define LAUNCHER_SPEC_WORDS_H

#include <stddef.h>

/* The index of `word`, or -1. */
int words_find(const char *const words[], const char *word);

/* The word that `typo` probably stands for, or NULL. */
const char *words_nearest(const char *const words[], const char *typo);

/* Writes "a, b or c", and returns `text`. */
const char *words_join(const char *const words[], char *text, size_t size);

#endif
