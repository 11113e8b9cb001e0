# Opens exports with the real lerobot package: the last release that reads format v2.1, and the current one, which also trains.
# Their pins clash with ours and with each other's, so each has an environment of its own.
LEROBOT_VENVS ?= .cache/lerobot
# uv downloads this version if it is not installed. A path does as well.
PYTHON_3_12 ?= 3.12

.PHONY: lerobot-test

lerobot-test: $(TEST_ENV) $(LEROBOT_VENVS)/2.1/.installed $(LEROBOT_VENVS)/3.0/.installed
	LEROBOT_VENVS=$(abspath $(LEROBOT_VENVS)) $(BIN)/pytest tests/real_lerobot

$(LEROBOT_VENVS)/2.1/.installed: LEROBOT_PYTHON = $(BIN)/python
$(LEROBOT_VENVS)/2.1/.installed: LEROBOT = lerobot==0.3.3
$(LEROBOT_VENVS)/3.0/.installed: LEROBOT_PYTHON = $(PYTHON_3_12)
$(LEROBOT_VENVS)/3.0/.installed: LEROBOT = 'lerobot[dataset]==0.7.1'

$(LEROBOT_VENVS)/%/.installed: lerobot.mk tests/real_lerobot/unneeded.txt | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(LEROBOT_PYTHON) $(@D)
	$(BIN)/uv pip install --quiet --python $(@D)/bin/python --excludes tests/real_lerobot/unneeded.txt $(LEROBOT)
	touch $@
