#include "launcher/cli/flags.h"

#include <assert.h>
#include <getopt.h>
#include <stdio.h>

#include "topo/base/array.h"

#define MOST_FLAGS 40
#define FIRST_CODE 256 /* of a flag without a letter */
#define HELP_WIDTH 80

int flag_take_switch(const struct flag *flag, char *text, struct error *error)
{
    (void)text, (void)error;
    *(bool *)flag->value = true;
    return 0;
}

int flag_take_text(const struct flag *flag, char *text, struct error *error)
{
    (void)error;
    *(const char **)flag->value = text ? text : "";
    return 0;
}

int flag_take_number(const struct flag *flag, char *text, struct error *error)
{
    if (cli_parse_number(text, flag->least, flag->most, flag->value) == 0)
        return 0;
    return error_set(error, "\"%s\" is not a whole number from %jd to %jd", text,
                     (intmax_t)flag->least, (intmax_t)flag->most);
}

int flag_take_list(const struct flag *flag, char *text, struct error *error)
{
    struct flag_list *list = flag->value;
    if (list->count == MIN(flag->most, FLAG_LIST_LIMIT))
        return error_set(error, "it can be given only %d times", list->count);
    list->items[list->count++] = text;
    return 0;
}

static const struct flag help_flag = {"help", 'h', .help = "print this help"};

/* A command's flags, also in getopt_long()'s terms. */
struct table {
    int count;
    const struct flag *flags[MOST_FLAGS];
    struct option options[MOST_FLAGS + 1];
    char letters[2 * MOST_FLAGS + 3];
};

static void table_add(struct table *table, const struct flag *flag)
{
    assert(table->count < MOST_FLAGS);
    int has_argument = !flag->argument            ? no_argument
                       : flag->argument[0] == '[' ? optional_argument
                                                  : required_argument;
    table->options[table->count] = (struct option){
        flag->name, has_argument, NULL, flag->letter ? flag->letter : FIRST_CODE + table->count};
    table->flags[table->count++] = flag;
    char *end = strchr(table->letters, '\0');
    if (flag->letter)
        *end++ = flag->letter;
    if (flag->letter && flag->argument)
        *end = ':';
}

static const struct flag *table_find(const struct table *table, int code)
{
    for (int i = 0; i < table->count; i++)
        if (table->options[i].val == code)
            return table->flags[i];
    return NULL;
}

struct label {
    char text[64];
};

static struct label label_of(const struct flag *flag)
{
    struct label label;
    char letter[] = {'-', flag->letter, ',', '\0'};
    const char *argument = flag->argument ? flag->argument : "";
    snprintf(label.text, sizeof label.text, "  %3s --%s%s%s", flag->letter ? letter : "",
             flag->name, *argument && *argument != '[' ? " " : "", argument);
    return label;
}

static void print_wrapped(const char *text, int indent)
{
    for (int column = indent; *text; text += strspn(text, " ")) {
        int length = (int)strcspn(text, " ");
        if (column > indent && column + 1 + length > HELP_WIDTH)
            column = printf("\n%*s", indent, "") - 1;
        column += printf("%s%.*s", column > indent ? " " : "", length, text);
        text += length;
    }
    putchar('\n');
}

static void print_help(const struct syntax *syntax, const struct table *table)
{
    int indent = 0;
    for (int i = 0; i < table->count; i++)
        indent = MAX(indent, (int)strlen(label_of(table->flags[i]).text) + 2);
    printf("Usage: coll-topo %s %s\n\n", syntax->command, syntax->synopsis);
    print_wrapped(syntax->about, 0);
    putchar('\n');
    for (int i = 0; i < table->count; i++) {
        printf("%-*s", indent, label_of(table->flags[i]).text);
        print_wrapped(table->flags[i]->help, indent);
    }
    if (syntax->notes) {
        putchar('\n');
        print_wrapped(syntax->notes, 0);
    }
    printf("\nExample:\n  %s\n", syntax->example);
}

/* `code` is the '?' or ':' that getopt_long() just returned. */
static int refuse(const struct syntax *syntax, const struct table *table, int code, char **argv)
{
    const struct flag *flag = table_find(table, optopt);
    if (flag)
        return cli_usage_error(syntax->command, "--%s %s value", flag->name,
                               code == ':' ? "needs a" : "takes no");
    if (optopt > ' ' && optopt <= '~')
        return cli_usage_error(syntax->command, "unknown option -%c", optopt);
    return cli_usage_error(syntax->command, "unknown option %s", argv[optind - 1]);
}

int flags_parse(const struct syntax *syntax, int argc, char **argv, char ***operands)
{
    struct table table = {.letters = "+:"};
    for (size_t i = 0; i < ARRAY_LENGTH(syntax->flags); i++)
        for (const struct flag *flag = syntax->flags[i]; flag && flag->name; flag++)
            table_add(&table, flag);
    table_add(&table, &help_flag);

    const char *letters = table.letters + !syntax->runs_command;
    for (int code; (code = getopt_long(argc, argv, letters, table.options, NULL)) != -1;) {
        const struct flag *flag = table_find(&table, code);
        struct error error;
        if (!flag)
            return refuse(syntax, &table, code, argv);
        if (flag == &help_flag) {
            print_help(syntax, &table);
            return EXIT_FINE;
        }
        if (flag->take(flag, optarg, &error) < 0)
            return cli_usage_error(syntax->command, "--%s: %s", flag->name, error.text);
    }
    if (operands)
        *operands = argv + optind;
    else if (optind < argc)
        return cli_usage_error(syntax->command, "unexpected argument \"%s\"", argv[optind]);
    return GO_ON;
}
