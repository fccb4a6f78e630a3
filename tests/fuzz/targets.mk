# Builds each NAME.c here as a libFuzzer program, in the current folder. A target takes from the
# archive only what it calls.
libraries := jansson hwloc expat yaml-0.1
CC := clang
CFLAGS := -std=gnu11 -O1 -gline-tables-only -MMD -D_GNU_SOURCE -I$(CT_SOURCE) -I$(CT_BUILD) \
	-I$(CT_SOURCE)/runtime/include $(shell pkg-config --cflags $(libraries)) \
	$(foreach part,COMMAND ADAPTER PROFILER RUNTIME,-DINSTALLED_$(part)='"/nonexistent"') \
	-fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all
VPATH := $(CT_SOURCE)

sources := $(shell cd $(CT_SOURCE) && find topo launcher runtime/membership runtime/transport \
	runtime/telemetry/model runtime/telemetry/diagnosis \
	runtime/telemetry/document.c -name '*.c' -not -path 'launcher/slurm/*' -not -name without.c \
	\( -not -path 'launcher/cli/*' -o -path '*/report/*' -o -path '*/learn/*' -o -name listener.c \))
sources += $(shell cd $(CT_SOURCE) && find runtime/coll/algorithms runtime/coll/executor \
	runtime/coll/select runtime/coll/reducer/server.c runtime/coll/shm/copy.c \
	runtime/core/settings.c -not -name node.c -name '*.c')
sources += $(addprefix launcher/slurm/,allocation.c cache.c child.c commands.c counters.c \
	frameworks.c host.c job.c probe.c program.c step_gpus.c vacancy.c)
sources += $(addprefix launcher/cli/,cli.c flags.c collect/deliveries.c collect/query.c)
sources += $(addprefix runtime/telemetry/recording/,archive.c delivery.c relay.c)
targets := $(basename $(notdir $(wildcard $(CT_SOURCE)/tests/fuzz/*.c)))

all: $(targets)

$(targets): %: tests/fuzz/%.o product.a
	$(CC) $(CFLAGS) $(LDFLAGS) -fsanitize=fuzzer -o $@ $^ $(shell pkg-config --libs $(libraries)) -ldl -lm

# It replaces a few functions.
launch: LDFLAGS += -Wl,--allow-multiple-definition

product.a: $(sources:.c=.o)
	rm -f $@ && ar qcs $@ $^

%.o: %.c
	mkdir -p $(@D) && $(CC) $(CFLAGS) -MP -c -o $@ $<

-include $(shell find . -name '*.d')
