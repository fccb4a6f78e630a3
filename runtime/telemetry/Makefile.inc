report_sources = \
	runtime/telemetry/bandwidth.h \
	runtime/telemetry/diagnosis/diagnosis.c runtime/telemetry/diagnosis/diagnosis.h \
	runtime/telemetry/diagnosis/flows.c runtime/telemetry/diagnosis/flows.h \
	runtime/telemetry/diagnosis/late.c \
	runtime/telemetry/diagnosis/slow.c \
	runtime/telemetry/document.c runtime/telemetry/document.h \
	runtime/telemetry/median.h \
	runtime/telemetry/model/record.c runtime/telemetry/model/record.h \
	runtime/telemetry/model/report.c runtime/telemetry/model/report.h \
	runtime/telemetry/recorder.c runtime/telemetry/recorder.h \
	runtime/telemetry/recording/archive.c runtime/telemetry/recording/archive.h \
	runtime/telemetry/recording/gpu.c runtime/telemetry/recording/gpu.h \
	runtime/telemetry/recording/histogram.c runtime/telemetry/recording/histogram.h \
	runtime/telemetry/recording/links.c runtime/telemetry/recording/links.h \
	runtime/telemetry/recording/relay.c runtime/telemetry/recording/relay.h \
	runtime/telemetry/recording/statistics.c runtime/telemetry/recording/statistics.h
