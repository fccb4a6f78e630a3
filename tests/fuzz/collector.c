/* How a report is gathered. After the first byte, which picks the reader, come texts with a NUL
 * between them. */
/* Their steps are private, since only their own commands call them. */
#include "launcher/cli/collect/collector.c" // NOLINT(bugprone-suspicious-include)
#include "launcher/cli/collect/count.c"     // NOLINT(bugprone-suspicious-include)
#include "runtime/telemetry/recording/relay.h"
#include "tests/fuzz/fuzz.h"

#define LONGEST 8192

/* Puts its length before a text, unless it starts with `!` and so brings its own. */
static size_t frame(char *to, const char *text)
{
    uint32_t length = MIN(strlen(text), LONGEST);
    if (*text == '!')
        return (char *)mempcpy(to, text + 1, length - 1) - to;
    return (char *)mempcpy(mempcpy(to, &length, sizeof length), text, length) - to;
}

static void use_report(struct report *report)
{
    FILE *out = fopen("/dev/null", "w");
    assert(out && document_print_measurements(out, report) == 0);
    fclose(out);
    report_release(report);
}

static void read_deliveries(const char *text, const char *end)
{
    static struct collector collector;
    struct deliveries *deliveries = &collector.deliveries;
    if (!deliveries->take) {
        *deliveries = (struct deliveries){.take = take_delivery, .context = &collector};
        assert(deliveries_open(deliveries, &(struct port_range){0}, &(struct error){""}) == 0);
        descriptor_close(&deliveries->listener.fd);
    }
    collector = (struct collector){.deliveries = *deliveries, .interval = SECOND};
    for (char message[SECRET_LENGTH + sizeof(uint32_t) + LONGEST]; text < end;
         text += strlen(text) + 1) {
        memcpy(message, deliveries->listener.secret, SECRET_LENGTH);
        size_t bytes = SECRET_LENGTH + frame(message + SECRET_LENGTH, text);
        deliveries->pending.callers[deliveries->pending.count++] =
            (struct caller){.fd = fuzz_socket(message, bytes), .since = clock_now()};
        while (deliveries->pending.count > 0 || deliveries->count > 0)
            deliveries_progress(deliveries);
        review_stall(&collector);
    }
    describe_task_failures(&collector);
    use_report(&collector.report);
}

static void read_relayed_records(const char *text, const char *end)
{
    char *message = malloc((end - text + 1) * (1 + sizeof(uint32_t)));
    size_t bytes = 0;
    struct report report = {0};
    for (; text < end; text += strlen(text) + 1)
        bytes += frame(message + bytes, text);
    int fd = fuzz_socket(message, bytes);
    relay_receive(fd, &report);
    close(fd);
    use_report(&report);
    free(message);
}

/* Those of the step's start, and of its end. */
static void read_counters(const char *text, const char *end)
{
    struct host_counters host = {0};
    add_nics(&host, text, MIN(text + strlen(text) + 1, end));
    for (size_t i = 0; i < host.nic_count; i++)
        assert(host.nics[i].sent >= 0 && host.nics[i].received >= 0);
    free(host.nics);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*const readers[])(const char *, const char *) = {
        read_deliveries, read_relayed_records, read_counters};
    char *text = fuzz_text(data, size);
    if (size > 0)
        readers[data[0] % ARRAY_LENGTH(readers)](text + 1, text + size);
    free(text);
    return 0;
}
