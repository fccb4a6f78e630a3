#include "topo/fabric/description.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "topo/base/array.h"
#include "topo/base/text.h"

#define DIGITS "0123456789"

/* Whether a word other than the first starts with `part`. It is asked of every port, where
 * strcasestr() shows. */
static bool has_later_word(const char *description, const char *part)
{
    for (const char *at = description; *at; at++)
        if (*at == ' ' && (at[1] & ~0x20) == *part && !strncasecmp(at + 1, part, strlen(part)))
            return true;
    return false;
}

bool description_is_switch_part(const char *description)
{
    return has_later_word(description, "Node") && strcasestr(description, "Aggregation Node");
}

static bool is_factory_text(const char *description)
{
    static const char *const makers[] = {
        "Mellanox", "NVIDIA",   "ConnectX",    "BlueField", "InfiniHost", "QLogic",  "Intel",
        "Voltaire", "Cornelis", "Infiniscale", "SwitchX",   "SwitchIB",   "Quantum",
    };
    if (!strchr(description, ' '))
        return false;
    if (has_later_word(description, "Technologies") || has_later_word(description, "ConnectX"))
        return true;
    size_t word = strcspn(description, " ");
    for (size_t i = 0; i < ARRAY_LENGTH(makers); i++)
        if ((*description & ~0x20) == *makers[i] && strlen(makers[i]) == word &&
            !strncasecmp(description, makers[i], word))
            return true;
    return false;
}

static bool is_host_name(const char *word, size_t length)
{
    static const char *const placeholders[] = {"localhost", "HCA-", "mlx4_", "mlx5_", "hfi1_"};
    for (size_t i = 0; i < length; i++)
        if (!isalnum((unsigned char)word[i]) && (i == 0 || !strchr("-_.", word[i])))
            return false;
    for (size_t i = 0; i < ARRAY_LENGTH(placeholders); i++) {
        size_t end = strlen(placeholders[i]);
        if ((*word ^ *placeholders[i]) & ~0x20 || strncasecmp(word, placeholders[i], end) != 0)
            continue;
        end += strspn(word + end, DIGITS);
        if (!word[end] || word[end] == '.' || (i == 0 && end == length))
            return false;
    }
    return length > 0;
}

char *description_split(char *description)
{
    size_t length = strcspn(description, " ");
    if (!is_host_name(description, length) || is_factory_text(description))
        return NULL;
    char *device = description + length + strspn(description + length, " ");
    description[length] = '\0';
    return device;
}

void description_to_switch_name(char *description, size_t size, uint64_t guid)
{
    char *name = description, *model = strrchr(description, ':');
    if (scan_word(&name, "MF0;") && model && model > name) {
        /* The boards of a director share its name, and differ in the slot after the model. */
        const char *slot = strchr(model, '/');
        if (!slot || !strcasecmp(slot, "/U1"))
            slot = "";
        memmove(model, slot, strlen(slot) + 1);
        memmove(description, name, strlen(name) + 1);
    } else if (!*description || strcasestr(description, "Mellanox Technologies")) {
        snprintf(description, size, "S-%016" PRIx64, guid);
    }
}

int device_label(const char *device, int port)
{
    /* The 5 of mlx5_2 belongs to the driver; ibp24s0 has two numbers that count. */
    char *at = strchr(device, '_') ? strrchr(device, '_') : (char *)device;
    int label = -1, number;
    while (*(at += strcspn(at, DIGITS)) && scan_number(&at, 1 << 16, &number))
        label = (MAX(label, 0) * 64 + number) % (1 << 22);
    if (!strncasecmp(device, "HCA-", 4) && label > 0)
        label--;
    return label < 0 ? -1 : label * 256 + port;
}

bool names_alike(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, DIGITS);
        b += strspn(b, DIGITS);
        if (*a != *b || !*a)
            return *a == *b;
    }
}
