#include "launcher/spec/words.h"

#include <ctype.h>
#include <stdio.h>

#include "topo/base/array.h"

#define LONGEST_WORD 40

int words_find(const char *const words[], const char *word)
{
    for (int i = 0; words[i]; i++)
        if (!strcasecmp(words[i], word))
            return i;
    return -1;
}

/* Insertions, deletions, substitutions and swaps of neighbours. */
static int edit_distance(const char *a, int a_length, const char *b, int b_length)
{
    int edits[LONGEST_WORD + 1][LONGEST_WORD + 1] = {0};
    for (int i = 0; i <= a_length; i++)
        for (int j = 0; j <= b_length; j++) {
            if (!i || !j) {
                edits[i][j] = i + j;
                continue;
            }
            int differs = tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
            int least = MIN(edits[i - 1][j], edits[i][j - 1]) + 1;
            least = MIN(least, edits[i - 1][j - 1] + differs);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                least = MIN(least, edits[i - 2][j - 2] + 1);
            edits[i][j] = least;
        }
    return edits[a_length][b_length];
}

const char *words_nearest(const char *const words[], const char *typo)
{
    int length = (int)strnlen(typo, LONGEST_WORD);
    int least = length / 3 + 1;
    const char *nearest = NULL;
    for (int i = 0; words[i]; i++) {
        int distance = edit_distance(typo, length, words[i], (int)strnlen(words[i], LONGEST_WORD));
        if (distance < least) {
            least = distance;
            nearest = words[i];
        }
    }
    return nearest;
}

const char *words_join(const char *const words[], char *text, size_t size)
{
    size_t used = 0;
    text[0] = '\0';
    for (int i = 0; words[i] && used < size; i++) {
        const char *separator = !i ? "" : words[i + 1] ? ", " : " or ";
        used += snprintf(text + used, size - used, "%s%s", separator, words[i]);
    }
    return text;
}
