# Each target makes the virtual environment that it needs. PYTHON is 3.11 or later.
PYTHON ?= python3
HOME_ASSISTANT_PYTHON ?= python3.14

.PHONY: demo test test-long lint test-brokers test-flink test-home-assistant test-wheel benchmark benchmark-flink pictures

demo: .venv/.demo
	.venv/bin/streamhmm demo

# Many tests wait on a broker, so three at once are quicker even on two cores.
test: .venv/.test
	.venv/bin/pytest -q -n 3 -m "not long"

# Kills, tests in real time, whole recordings, the tutorial and the browser.
test-long: .venv/.test
	.venv/bin/pytest -q -n auto --maxprocesses 4 -m long

lint: .venv/.test .venv/.lint
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

# Needs NATS, RabbitMQ and mosquitto, as Debian packages them.
test-brokers: .venv/.test
	.venv/bin/pytest -q -n 2 tests/brokers

# Needs Java 17, and Python 3.11 or 3.12.
test-flink: .venv-flink/.ready
	.venv-flink/bin/pytest -q --disable-warnings tests/flink

test-home-assistant: .venv/.test .venv-home-assistant/.ready
	.venv/bin/pytest -q tests/home_assistant

test-wheel:
	PYTHON=$(PYTHON) bash tests/wheel.sh

# Needs GHMM, as Debian's libghmm-dev and libatlas3-base.
benchmark: .venv/.benchmark
	.venv/bin/python -m benchmarks $(SECTIONS)

benchmark-flink: .venv-flink/.ready
	.venv-flink/bin/python -m benchmarks.flink

pictures: .venv/.test
	.venv/bin/python -m docs.pictures

.venv/bin/pip .venv-flink/bin/pip:
	$(PYTHON) -m venv $(@:/bin/pip=)

.venv/.%: pyproject.toml | .venv/bin/pip
	.venv/bin/pip install -q -e ".[$*]"
	touch $@

.venv-flink/.ready: pyproject.toml | .venv-flink/bin/pip
	.venv-flink/bin/pip install -q -e ".[flink]" pytest pytest-asyncio hypothesis
	touch $@

.venv-home-assistant/.ready:
	$(HOME_ASSISTANT_PYTHON) -m venv $(@D)
	$(@D)/bin/pip install -q homeassistant==2026.12.4 paho-mqtt==2.1.0 aiohasupervisor==0.11.0
	touch $@
