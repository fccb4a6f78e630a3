#include "runtime/adapters/mpi/options.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "topo/base/error.h"

#define SEPARATORS ", \t\r\n"

struct mpi_options mpi_options;

static void apply_word(const char *word, size_t length)
{
    static const struct {
        const char *word;
        bool *option, value;
    } words[] = {
        {"on", &mpi_options.off, false},     {"1", &mpi_options.off, false},
        {"off", &mpi_options.off, true},     {"0", &mpi_options.off, true},
        {"stats", &mpi_options.stats, true}, {"eager", &mpi_options.eager, true},
        {"cuda", &mpi_options.cuda, true},
    };
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        if (strlen(words[i].word) == length && strncasecmp(word, words[i].word, length) == 0) {
            *words[i].option = words[i].value;
            return;
        }
    }
    say("COLL_TOPO_MPI: ignoring unknown word \"%.*s\" (valid: on, off, stats, eager, cuda)",
        (int)length, word);
}

static void read_once(void)
{
    const char *text = getenv("COLL_TOPO_MPI");
    while (text && *(text += strspn(text, SEPARATORS))) {
        size_t length = strcspn(text, SEPARATORS);
        apply_word(text, length);
        text += length;
    }
}

void mpi_options_read(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_once);
}
