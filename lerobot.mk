# Opens an export with the real lerobot package and trains on it. Its pins clash with ours, so it has its own environment.
LEROBOT_VENV ?= .cache/lerobot

.PHONY: lerobot-test

lerobot-test: $(TEST_ENV) $(LEROBOT_VENV)/.installed
	LEROBOT_PYTHON=$(abspath $(LEROBOT_VENV))/bin/python $(BIN)/pytest tests/real_lerobot

$(LEROBOT_VENV)/.installed: lerobot.mk tests/real_lerobot/unneeded.txt | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LEROBOT_VENV)
	$(BIN)/uv pip install --quiet --python $(LEROBOT_VENV)/bin/python --excludes tests/real_lerobot/unneeded.txt lerobot==0.4.4
	touch $@
