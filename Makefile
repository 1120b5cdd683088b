# make            build build/sconverge
# make demo       converge a git repository into a real Slurm cluster on this machine
# make test       unit and end-to-end tests, under ASan and UBSan
#                 SUITE=trixie or forky: all those on Slurm, in that release of Debian, as root
# make test-long  the long tests, which `make test` leaves out, but for those that a SUITE runs
# make test-all   the same as `make test`, with all the long tests too
# make chaos      random commits and faults on a real cluster, as root: SEED=n FAULTS=n
# make fuzz       libFuzzer on each parser: see docs/development/testing.md
# make bench      speed and memory beside floors and peers, as root: see docs/development/benchmarks.md
# make lint       formatting, static analysis, warnings as errors, the layers, circles of calls
# make format     rewrite the C as lint wants it
# make docs       rewrite the schemas and the manual's references from the program's tables
# make install    under $(DESTDIR)$(PREFIX); make uninstall removes it
# make deb        a Debian package, in build/
# make proof      follow the README in a fresh minimal Debian 12, or SUITE: see packaging/proof.sh
#
# Where there is apt, each first installs the packages that it lacks: see tools/packages.sh.

CORES := $(shell nproc 2>/dev/null || echo 2)

BUILD ?= build
PREFIX ?= /usr/local
PYTHON ?= /usr/bin/python3
# The end-to-end tests mostly wait for Slurm, so more of them run than there are cores.
PYTEST_FLAGS ?= -n $(shell echo $$((3 * $(CORES) < 16 ? 3 * $(CORES) : 16)))
CFLAGS ?= -O2 -g

MAKEFLAGS += --jobs=$(CORES) --no-builtin-rules
.DELETE_ON_ERROR:
ifneq ($(filter clean,$(MAKECMDGOALS)),)
.NOTPARALLEL:
endif

LANGUAGE := -std=c17 -D_GNU_SOURCE -Ireconciler -Iproviders -isystem /usr/include/postgresql
WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wvla -Wstrict-prototypes
HARDENING := -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2 -fstack-protector-strong \
	-fstack-clash-protection -fPIE
SANITIZERS := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all \
	-fno-omit-frame-pointer -fPIE
LINKING := -pie -Wl,--as-needed,-z,relro,-z,now,-z,noexecstack
LIBRARIES := -lyaml -lgit2 -lcurl -ljansson -lsodium -lsqlite3 -lpq -lmicrohttpd -lm

MAIN := reconciler/main.c
SOURCES := $(sort $(shell find reconciler providers -mindepth 2 -name '*.c'))
UNIT_SOURCES := $(wildcard tests/unit/test_*.c)
FUZZ_MAIN := tests/fuzz/main.c
UNIT_SUPPORT := $(filter-out $(UNIT_SOURCES) $(FUZZ_MAIN),$(wildcard tests/unit/*.c tests/fuzz/*.c))
C_SOURCES := $(MAIN) $(SOURCES) $(UNIT_SOURCES) $(UNIT_SUPPORT) $(FUZZ_MAIN) $(wildcard tests/bench/*.c)
C_HEADERS := $(sort $(shell find reconciler providers tests -name '*.h'))
SCRIPTS = .ci/run $(wildcard packaging/*) \
	$(shell find examples providers reconciler tests tools -name '*.sh' -o -name '*.bash')

ASAN := $(BUILD)/asan
UNIT_TESTS := $(UNIT_SOURCES:tests/unit/%.c=$(ASAN)/tests/%)

.PHONY: all demo test test-long test-all slurm-test unit lint format install clean packages

all: $(BUILD)/sconverge

# One call for all the goals, because two package managers cannot run at once.
packages:
	@CC='$(CC) $(CPPFLAGS)' PYTHON='$(PYTHON)' tools/packages.sh build \
		$(filter demo deb test slurm-test unit fuzz lint format,$(MAKECMDGOALS:test-%=test))

# Building

# $(call compile,FLAGS). The compiler's list of dependencies lacks the files that EMBED names.
define compile
	@echo 'CC $@'
	@mkdir -p $(@D)
	@$(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(1) -MMD -MP -c $< -o $@
	@tr -d '\n' <$< | grep -o 'EMBED([A-Za-z0-9_]*, *"[^"]*"' | \
		sed 's|.*"\(.*\)"|$@: \1\n\1:|' >>$(@:.o=.d)
endef

# Appending keeps members that share a name, such as cli/plan.o and report/plan.o.
define archive
	@rm -f $@
	@$(AR) qc $@ $(filter %.o,$^)
	@$(AR) s $@
endef

# $(call link,FLAGS,LIBRARIES)
define link
	@echo 'LD $@'
	@mkdir -p $(@D)
	@$(CC) $(1) $(LINKING) $(LDFLAGS) $^ $(LIBRARIES) $(2) $(LDLIBS) -o $@
endef

$(BUILD)/obj/%.o: %.c Makefile | packages
	$(call compile,$(HARDENING) $(CFLAGS))

$(ASAN)/obj/%.o: %.c Makefile | packages
	$(call compile,$(SANITIZERS))

# A library also depends on its sources' folders, which change when a source is removed.
$(BUILD)/libsconverge.a: $(SOURCES:%.c=$(BUILD)/obj/%.o) $(dir $(SOURCES))
	$(archive)

$(ASAN)/libsconverge.a: $(SOURCES:%.c=$(ASAN)/obj/%.o) $(dir $(SOURCES))
	$(archive)

$(ASAN)/libsupport.a: $(UNIT_SUPPORT:%.c=$(ASAN)/obj/%.o) $(dir $(UNIT_SUPPORT))
	@mkdir -p $(@D)
	$(archive)

$(BUILD)/sconverge: $(MAIN:%.c=$(BUILD)/obj/%.o) $(BUILD)/libsconverge.a
	$(call link,$(CFLAGS))

# The tests start it thousands of times, and it starts sooner with less to load and to relocate.
STATIC_SANITIZERS = $(shell flags='-static-libasan -static-libubsan'; echo 'int main(void) {}' | \
	$(CC) $(SANITIZERS) $$flags -x c - -o /dev/null 2>/dev/null && echo "$$flags")
$(ASAN)/sconverge: $(MAIN:%.c=$(ASAN)/obj/%.o) $(ASAN)/libsconverge.a
	$(call link,$(SANITIZERS),$(STATIC_SANITIZERS) -no-pie)

$(UNIT_TESTS): $(ASAN)/tests/%: $(ASAN)/obj/tests/unit/%.o $(ASAN)/libsupport.a $(ASAN)/libsconverge.a
	$(call link,$(SANITIZERS),-lcmocka)

-include $(C_SOURCES:%.c=$(BUILD)/obj/%.d) $(C_SOURCES:%.c=$(ASAN)/obj/%.d)

clean:
	rm -rf '$(BUILD)'

.PHONY: docs schemas
docs schemas: $(BUILD)/sconverge
	@tools/generate.sh $<

# Installing

.PHONY: uninstall deb proof

install: $(BUILD)/sconverge
	@DESTDIR='$(DESTDIR)' PREFIX='$(PREFIX)' packaging/install.sh $<

uninstall:
	@DESTDIR='$(DESTDIR)' PREFIX='$(PREFIX)' packaging/install.sh --remove

deb: $(BUILD)/sconverge
	@packaging/deb.sh $< '$(BUILD)'

# `make proof STAGES=test` runs `make test` there.
proof:
	@tools/packages.sh proof suite
	@SUITE='$(SUITE)' packaging/proof.sh $(STAGES)

# Running

# With SUITE=trixie, these goals are made in that release of Debian: see tools/in-suite.sh.
ifdef SUITE
.PHONY: chaos
demo chaos:
	@tools/in-suite.sh '$(SUITE)' make $@ SEED='$(SEED)' FAULTS='$(FAULTS)'

# In forky, some tests also boot a worker from trixie.
test test-all:
	@[ '$(SUITE)' != forky ] || tools/in-suite.sh trixie >/dev/null
	@tools/in-suite.sh '$(SUITE)' make slurm-test PYTEST_FLAGS="$(PYTEST_FLAGS)"
else
demo: $(BUILD)/sconverge
	@SCONVERGE='$(abspath $<)' examples/demo.sh

test: MARKS := -m 'not long'
test-long: MARKS := -m 'long and not slurm'
test test-all: unit unit-postgres
test test-long test-all: $(ASAN)/sconverge
	SCONVERGE='$(abspath $(ASAN)/sconverge)' \
		tools/with-test-programs.sh $(PYTHON) -m pytest $(MARKS) $(PYTEST_FLAGS) tests

.PHONY: chaos
chaos: $(BUILD)/sconverge
	@PYTHON='$(PYTHON)' tools/packages.sh slurm-test
	@SCONVERGE='$(abspath $<)' PYTHONPATH=tests/e2e $(PYTHON) -m chaos.driver '$(SEED)' '$(FAULTS)'
endif

SEED ?= 1
FAULTS ?= 100

# The tests whose outcome depends on Slurm's release.
slurm-test: unit $(ASAN)/sconverge
	SCONVERGE='$(abspath $(ASAN)/sconverge)' $(PYTHON) -m pytest -m slurm $(PYTEST_FLAGS) tests

UNIT_RUNS := $(UNIT_TESTS:$(ASAN)/tests/%=run/%)
.PHONY: $(UNIT_RUNS)

# `make run/test_source` runs one program. It shows its whole output only if it fails.
$(UNIT_RUNS): run/%: $(ASAN)/tests/%
	@$< >$<.log 2>&1 || { cat $<.log; exit 1; }
	@echo "$*: $$(tail -n 1 $<.log)"

unit: $(UNIT_RUNS)

# The programs that use the store, again on PostgreSQL.
STORE_TESTS := $(patsubst tests/unit/%.c,$(ASAN)/tests/%, \
	$(shell grep -lE 'include "(cloud\.h|store/)' $(UNIT_SOURCES)))
.PHONY: unit-postgres
unit-postgres: $(STORE_TESTS)
	@tools/with-postgres.sh sh -c 'for test; do \
		$$test >$$test.postgres.log 2>&1 || { cat $$test.postgres.log; exit 1; }; \
		echo "$${test##*/} on PostgreSQL: $$(tail -n 1 $$test.postgres.log)"; done' sh $^

# Checking

C_CHECKS := $(C_SOURCES:%=lint/%)
.PHONY: lint/format lint/scripts lint/layers $(C_CHECKS)

lint: lint/format lint/scripts lint/layers $(C_CHECKS)
	@echo 'lint passed'

lint/format: | packages
	@clang-format --dry-run --Werror $(C_SOURCES) $(C_HEADERS)

lint/scripts: | packages
	@shellcheck $(SCRIPTS)
	@$(PYTHON) -m flake8
	@$(PYTHON) -m mypy --strict --no-error-summary --cache-dir='$(BUILD)/mypy' tools
	@! grep -rnE --include='*.py' '^ *(from|import) [a-z_., ]*\btest_' tests || { echo 'no file may import a test: see tests/e2e/support'; exit 1; }

lint/layers:
	@$(PYTHON) tools/check_layers.py

# `make lint/reconciler/main.c` checks one file. Some of gcc's warnings need its optimizer.
# A file that has passed is checked again when it, one of its headers or the rules change.
$(C_CHECKS): lint/%: $(BUILD)/lint/%.passed

$(BUILD)/lint/%.passed: % .clang-tidy Makefile | packages
	@echo 'LINT $*'
	@mkdir -p $(@D)
	@$(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(HARDENING) -O2 -Werror \
		-MMD -MP -MT $@ -MF $(@:.passed=.d) -S $* -o /dev/null
	@clang-tidy --quiet $* -- $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) -fno-caret-diagnostics
	@touch $@

-include $(C_SOURCES:%=$(BUILD)/lint/%.d)

format: | packages
	clang-format -i $(C_SOURCES) $(C_HEADERS)

# Measuring

# `make bench BENCH=ssh` runs one case. It needs what the tests need, GNU time and the peers.
.PHONY: bench
bench: $(BUILD)/sconverge
	@PYTHON='$(PYTHON)' tools/packages.sh test bench
	@SCONVERGE='$(abspath $<)' PROGRAMS=check-jsonschema \
		tools/with-test-programs.sh $(PYTHON) tests/bench/run.py $(BENCH)

# Fuzzing

FUZZ ?= times hostlist gres topology output sacctmgr dump conf spec
FUZZ_SECONDS ?= 600
FUZZ_SOURCES := $(SOURCES) $(wildcard tests/fuzz/*.c)

# The arena gives ASan a block for each allocation under this macro, which only gcc defines.
$(BUILD)/fuzz/%: override CC := clang
$(BUILD)/fuzz/obj/%.o: %.c Makefile | packages
	$(call compile,$(SANITIZERS) -fsanitize=fuzzer-no-link -D__SANITIZE_ADDRESS__)

$(BUILD)/fuzz/fuzzer: $(FUZZ_SOURCES:%.c=$(BUILD)/fuzz/obj/%.o)
	$(call link,$(SANITIZERS) -fsanitize=fuzzer)

-include $(FUZZ_SOURCES:%.c=$(BUILD)/fuzz/obj/%.d)

.PHONY: fuzz
fuzz: $(BUILD)/fuzz/fuzzer
	@tests/fuzz/run.sh $< $(FUZZ_SECONDS) $(FUZZ)
