# Needs Java 11 or 17, Maven, unshare and ip. The Makefile defines BIN and TEST_ENV.
FLINK_JARS := .cache/flink

.PHONY: flink-jars flink-test
flink-jars: $(FLINK_JARS)/.fetched

$(FLINK_JARS)/.fetched: tests/flink/pom.xml
	rm -rf $(FLINK_JARS)
	mvn --batch-mode --quiet --file $< dependency:copy-dependencies "-DoutputDirectory=$$PWD/$(FLINK_JARS)"
	touch $@

# Beam's servers listen on every interface and take jobs from anyone, so they get a network with only loopback.
flink-test: $(TEST_ENV) flink-jars
	MOTIONSHARDS_FLINK_JARS=$(FLINK_JARS) unshare --map-root-user --net \
		sh -c 'ip link set lo up && exec "$$@"' sh "$(BIN)/python" -m pytest tests/flink
