#include "launcher/slurm/program.h"

#include <ctype.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launcher/slurm/commands.h"
#include "topo/base/array.h"
#include "topo/base/file.h"
#include "topo/base/text.h"

/* These bound the work before each launch, on a file system that may be slow. */
#define MAX_FILES 64
#define MAX_LOOKUPS 1000
#define MAX_FILE_BYTES (256 << 10)

#define WORD_ENDS " \t\n\"'`;&|()<>=\\"

struct reader {
    struct program *program;
    FILE *shell;
    struct texts queue;   /* the real paths of the files found */
    struct texts roots;   /* the folders in which modules are looked for */
    struct texts folders; /* that a script may change to */
    int lookups;
    bool failed;
};

static void texts_add(struct reader *reader, struct texts *texts, const char *text)
{
    for (size_t i = 0; i < texts->count; i++)
        if (!strcmp(texts->items[i], text))
            return;
    if (ARRAY_RESERVE(&texts->items, &texts->capacity, texts->count + 1) < 0 ||
        !(texts->items[texts->count] = strdup(text)))
        reader->failed = true;
    else
        texts->count++;
}

static void texts_clear(struct texts *texts)
{
    while (texts->count)
        free(texts->items[--texts->count]);
    free(texts->items);
}

/* Returns whether it exists. Only regular files are read: opening a pipe or a device has effects.
 */
static bool enqueue(struct reader *reader, const char *path)
{
    struct stat status;
    char real[PATH_MAX];
    if (reader->lookups++ >= MAX_LOOKUPS || stat(path, &status) < 0)
        return false;
    if (S_ISREG(status.st_mode) && status.st_size > 0 && status.st_size <= MAX_FILE_BYTES &&
        reader->queue.count < MAX_FILES && realpath(path, real))
        texts_add(reader, &reader->queue, real);
    return true;
}

static bool names_python(const char *word)
{
    const char *name = strrchr(word, '/') ? strrchr(word, '/') + 1 : word;
    return !strncmp(name, "python", 6) && !name[6 + strspn(name + 6, "0123456789.")];
}

static bool find_command(struct reader *reader, const char *word)
{
    char path[PATH_MAX];
    if (reader->lookups++ >= MAX_LOOKUPS || !command_find(word, path))
        return false;
    if (names_python(word))
        texts_add(reader, &reader->program->interpreters, path);
    return enqueue(reader, path);
}

/* `module` is as in "a.b", and may be empty. */
static bool find_module_in(struct reader *reader, const char *folder, const char *module)
{
    static const char *const endings[] = {".py", "/__init__.py", "/__main__.py"};
    char path[PATH_MAX];
    int length = snprintf(path, sizeof path, "%s/%s", folder, module);
    if (length + sizeof "/__init__.py" > sizeof path)
        return false;
    for (char *at = path + strlen(folder); (at = strchr(at, '.'));)
        *at = '/';
    bool package = enqueue(reader, path), found = false;
    for (size_t i = 0; i < (package ? ARRAY_LENGTH(endings) : 1); i++) {
        snprintf(path + length, sizeof path - length, "%s", endings[i]);
        found |= enqueue(reader, path);
    }
    return found || package;
}

/* `folder` is that of the importing file. */
static bool find_module(struct reader *reader, const char *folder, const char *module)
{
    if (*module == '.')
        return module[1] != '.' && find_module_in(reader, folder, module + 1);
    for (size_t i = 0; i < reader->roots.count; i++)
        if (find_module_in(reader, reader->roots.items[i], module))
            return true;
    return false;
}

static void follow_import(struct reader *reader, const char *folder, const char *line)
{
    char module[256], member[128], both[sizeof module + sizeof member];
    int found = sscanf(line, "from %255[A-Za-z0-9_.] import %127[A-Za-z0-9_]", module, member);
    if (found < 1 && sscanf(line, "import %255[A-Za-z0-9_.]", module) < 1)
        return;
    if (find_module(reader, folder, module) && found == 2) {
        snprintf(both, sizeof both, "%s.%s", strcmp(module, ".") ? module : "", member);
        find_module(reader, folder, both);
    }
}

static bool find_file(struct reader *reader, const char *word)
{
    char path[PATH_MAX];
    bool found = enqueue(reader, word);
    for (size_t i = 0; i < reader->folders.count && *word != '/'; i++)
        found |= snprintf(path, sizeof path, "%s/%s", reader->folders.items[i], word) <
                     (int)sizeof path &&
                 enqueue(reader, path);
    return found;
}

/* In a script, only words that look like paths are tried, since most of the others are not. */
static void follow_words(struct reader *reader, char *text, bool all)
{
    const char *previous = "";
    for (char *word, *rest; (word = strtok_r(text, WORD_ENDS, &rest)); text = NULL) {
        if (!strcmp(previous, "-m"))
            find_module(reader, ".", word);
        if ((!strcmp(previous, "cd") || !strcmp(previous, "pushd")) && *word != '$')
            texts_add(reader, &reader->folders, word);
        previous = word;
        if (*word == '-' || *word == '$' || isdigit((unsigned char)*word))
            continue;
        bool python = names_python(word);
        bool found = !python && (all || strpbrk(word, "./")) && find_file(reader, word);
        if (python || (all && !found))
            find_command(reader, word);
    }
}

static void drop_comments(char *text)
{
    char *to = text;
    for (const char *line = text; *line;) {
        size_t length = strcspn(line, "\n");
        length += line[length] == '\n';
        if (line[strspn(line, " \t")] != '#')
            to = (char *)memmove(to, line, length) + length;
        line += length;
    }
    *to = '\0';
}

/* Returns whether a first line such as "#!/usr/bin/env python3" names Python. */
static bool follow_interpreter(struct reader *reader, const char *text)
{
    char line[PATH_MAX], *rest;
    if (sscanf(text, "#!%4095[^\n]", line) < 1)
        return false;
    for (char *word = strtok_r(line, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        if (names_python(word)) {
            find_command(reader, word);
            return true;
        }
    return false;
}

static void read_python(struct reader *reader, const char *path, char *text)
{
    char copy[PATH_MAX];
    struct lines lines = {text, 0};
    snprintf(copy, sizeof copy, "%s", path);
    const char *folder = dirname(copy);
    texts_add(reader, &reader->program->python, text);
    /* The first are scripts, whose folders Python searches. */
    if (reader->program->python.count <= 2)
        texts_add(reader, &reader->roots, folder);
    for (char *line; (line = lines_next(&lines));)
        follow_import(reader, folder, line);
}

static void read_file(struct reader *reader, const char *path)
{
    size_t length;
    char *text = file_read_text(path, MAX_FILE_BYTES, &length, NULL);
    if (text && strlen(text) == length) {
        bool python = follow_interpreter(reader, text) || !fnmatch("*.py", path, 0);
        drop_comments(text);
        if (python) {
            read_python(reader, path, text);
        } else {
            fprintf(reader->shell, "%s\n", text);
            char copy[PATH_MAX];
            snprintf(copy, sizeof copy, "%s", path);
            if (strstr(text, "dirname"))
                texts_add(reader, &reader->folders, dirname(copy));
            follow_words(reader, text, false);
        }
    }
    free(text);
}

static void read_command(struct reader *reader, char *command)
{
    char first[PATH_MAX], here[PATH_MAX];
    if (getcwd(here, sizeof here))
        texts_add(reader, &reader->roots, here);
    snprintf(first, sizeof first, "%.*s", (int)strcspn(command, "\n"), command);
    reader->program->missing = !find_command(reader, first) && !enqueue(reader, first);
    fprintf(reader->shell, "%s\n", command);
    follow_words(reader, command, true);
    for (size_t i = 0; i < reader->queue.count; i++)
        read_file(reader, reader->queue.items[i]);
}

int program_read(struct program *program, const char *folder, const char *command)
{
    size_t length;
    *program = (struct program){0};
    char *copy = strdup(command);
    struct reader reader = {.program = program, .shell = open_memstream(&program->shell, &length)};
    int here = folder ? open(".", O_PATH | O_CLOEXEC) : -1;
    bool moved = here >= 0 && chdir(folder) == 0;
    if (copy && reader.shell)
        read_command(&reader, copy);
    reader.failed |= moved && fchdir(here) < 0;
    if (here >= 0)
        close(here);
    reader.failed |= !reader.shell || fclose(reader.shell) != 0 || !copy;
    texts_clear(&reader.queue);
    texts_clear(&reader.roots);
    texts_clear(&reader.folders);
    free(copy);
    return reader.failed ? -1 : 0;
}

void program_clear(struct program *program)
{
    free(program->shell);
    texts_clear(&program->python);
    texts_clear(&program->interpreters);
    *program = (struct program){0};
}

bool program_mentions(const struct program *program, const char *text)
{
    for (size_t i = 0; i < program->python.count; i++)
        if (strstr(program->python.items[i], text))
            return true;
    return strstr(program->shell, text) != NULL;
}

static bool matches_in(const char *folder, int length, const char *middle, const char *pattern)
{
    char path[PATH_MAX];
    glob_t found;
    snprintf(path, sizeof path, "%.*s/%s%s", length, folder, middle, pattern);
    bool any = glob(path, GLOB_NOSORT | GLOB_BRACE, NULL, &found) == 0;
    globfree(&found);
    return any;
}

bool program_has_package(const struct program *program, const char *pattern)
{
    const char *home = getenv("HOME"), *search = getenv("PYTHONPATH");
    if (!program->interpreters.count)
        return false;
    for (size_t i = 0; i < program->interpreters.count; i++) {
        const char *path = program->interpreters.items[i], *name = strrchr(path, '/');
        if (name && matches_in(path, (int)(name - path),
                               "../{lib,lib64,local/lib}/python3*/{site,dist}-packages/", pattern))
            return true;
    }
    for (int length; search && *search; search += length + (search[length] == ':'))
        if ((length = (int)strcspn(search, ":")) && matches_in(search, length, "", pattern))
            return true;
    return home && matches_in(home, PATH_MAX, ".local/lib/python3*/site-packages/", pattern);
}
