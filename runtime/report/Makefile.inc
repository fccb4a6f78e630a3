report_sources = runtime/report/bandwidth.h runtime/report/diagnosis/diagnosis.c \
	runtime/report/diagnosis/diagnosis.h runtime/report/diagnosis/flows.c \
	runtime/report/diagnosis/flows.h runtime/report/diagnosis/late.c \
	runtime/report/diagnosis/slow.c runtime/report/document.c runtime/report/document.h \
	runtime/report/model/record.c runtime/report/model/record.h \
	runtime/report/model/report.c runtime/report/model/report.h runtime/report/recorder.c \
	runtime/report/recorder.h runtime/report/recording/archive.c \
	runtime/report/recording/archive.h runtime/report/recording/gpu.c \
	runtime/report/recording/gpu.h runtime/report/recording/ledger.c \
	runtime/report/recording/ledger.h runtime/report/recording/links.c \
	runtime/report/recording/links.h runtime/report/recording/relay.c \
	runtime/report/recording/relay.h runtime/report/recording/tally.c \
	runtime/report/recording/tally.h runtime/report/statistics.h
