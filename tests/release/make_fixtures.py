"""How the fixtures were made. Copy tests/release and tests/flink into commit 962e460, and run:

.venv/bin/python -m tests.release.make_fixtures models off_grid on_grid
.venv-flink/bin/python -m tests.release.make_fixtures flink flink_idle
"""

import asyncio
import contextlib
import gzip
import json
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np

from streamhmm import Decoder, Model, log_likelihood, posteriors, sample, viterbi
from tests.release.resuming import FIXTURES, StateFolder, finish_decoding, load_model
from tests.support.brokers import ROOMY, Mosquitto, flood, until

END = 1_773_144_000  # 2026-03-10 12:00 UTC, just after every fixture's last reading


def write_json(name, data):
    """One line for each entry of a table, or each row of a list of tables."""

    def text(value, indent):
        inner = indent + " "
        if isinstance(value, dict) and any(isinstance(v, dict | list) for v in value.values()):
            rows = [f"{inner}{json.dumps(k)}: {text(v, inner)}" for k, v in value.items()]
            return "{\n" + ",\n".join(rows) + f"\n{indent}}}"
        if isinstance(value, list) and value and isinstance(value[0], dict):
            return "[\n" + ",\n".join(inner + json.dumps(row) for row in value) + f"\n{indent}]"
        return json.dumps(value)

    (FIXTURES / name).write_text(text(data, "") + "\n")


def write_gzip(name, data):
    (FIXTURES / name).write_bytes(gzip.compress(data, mtime=0))


def invented_models():
    def model(*emissions, states=3, transitions=None, **grid):
        sticky = 0.85 * np.eye(states) + 0.15 * random.dirichlet(np.full(states, 5), states)
        return Model.build(
            states=[f"s{n}" for n in range(states)],
            start=[1 / states] * states,
            transitions=(sticky.round(3) if transitions is None else transitions).tolist(),
            emissions=list(emissions),
            **grid,
        )

    def table(*shape, low=0.5, high=3):
        return random.uniform(low, high, shape).round(2).tolist()

    def family(kind, features, **tables):
        return {"kind": kind, "features": list(features), **tables}

    def ramp(states):
        means = [[n] for n in range(states)]
        return family("gaussian", "x", means=means, variances=[[4]] * states)

    def ring(states):
        return 0.5 * np.eye(states) + 0.5 * np.roll(np.eye(states), -1, axis=1)

    random = np.random.default_rng(0)
    shares = [[0.5, 0.5, 0], [0.2, 0.3, 0.5], [0.6, 0.1, 0.3]]
    weights = [[0.3, 0.7], [0.5, 0.5], [0.9, 0.1]]
    full = [[[1, rho], [rho, 2]] for rho in (0.6, -0.9, 0.1)]
    words = family("categorical", "w", symbols=["on", "off", "é"], probabilities=shares)
    numbers = family("categorical", "k", symbols=[7, 0, -2], probabilities=shares[::-1])
    gaussian = family("gaussian", "xy", means=table(3, 2), variances=table(3, 2))
    student = family("student_t", "uv", means=table(3, 2), scales=table(3, 2), degrees=5)
    poisson = family("poisson", "cd", rates=table(3, 2, high=6))
    mixture = family("mixture", "xy", weights=weights, means=table(3, 2, 2))
    return {
        "categorical": model(words, numbers),
        "gaussian": model(gaussian, period="500ms"),
        "covariance": model(family("gaussian", "xy", means=table(3, 2), covariances=full)),
        "student_t": model(student, period=5, gap="30min"),
        "poisson": model(poisson),
        "mixture": model(mixture | {"variances": table(3, 2, 2)}),
        "mixture_covariance": model(mixture | {"covariances": [full[:2], full[1:], full[::2]]}),
        "scores": model(family("scores", "abc")),
        "priors": model(family("scores", "abc", priors=[0.5, 0.3, 0.2])),
        "mixed": model(words, gaussian, poisson, period="1min", gap="1d", stale_after={"x": "1h"}),
        "zeros": model(ramp(4), states=4, transitions=ring(4)),
        "large": model(ramp(20), states=20),
        "huge": model(ramp(300), states=300, transitions=ring(300)),  # a state needs two bytes
    }


def invented_observations(model):
    if model.emissions[0].kind == "scores":
        rows = np.random.default_rng(0).dirichlet([2, 2, 2], 40).tolist()
    else:
        drawn = sample(model, 40, seed=1)[1]
        if isinstance(drawn, dict):
            drawn = np.array([drawn[feature] for feature in model.features], object).T
        rows = np.asarray(drawn).reshape(40, -1).tolist()
    rows = [[round(v, 2) if isinstance(v, float) else v for v in row] for row in rows]
    rows[3][0], rows[17] = None, [None] * len(rows[17])
    return rows


def make_models():
    files = {name: [f"{name}.toml"] for name in ("plug", "pump", "room")}
    for name, model in invented_models().items():
        files[name] = [f"{name}.json"] if name == "huge" else [f"{name}.toml", f"{name}.json"]
        for file in files[name]:
            model.save(FIXTURES / "models" / file)
    write_gzip("models/huge.json.gz", (FIXTURES / "models/huge.json").read_bytes())
    (FIXTURES / "models/huge.json").unlink()
    files["huge"] = ["huge.json.gz"]
    (FIXTURES / "snapshots").mkdir(exist_ok=True)
    models, snapshots = {}, {}
    for name in files:
        model = load_model(files[name][0])
        rows = invented_observations(model)
        path, score = viterbi(model, rows)
        models[name] = {
            "files": files[name],
            "grid": [model.period, model.gap, model.stale_after],
            "observations": rows,
            "path": [model.states[state] for state in path],
            "score": score,
            "log_likelihood": log_likelihood(model, rows),
            "first_posterior": posteriors(model, rows)[0].tolist(),
        }
        variants = {name: Decoder(model, 4 if name == "huge" else 256)}
        if name in ("mixed", "zeros", "large"):
            variants[f"{name}_tracked"] = Decoder(model, None, track=True)
            variants[f"{name}_lag_2"] = Decoder(model, 2)
            variants[f"{name}_reset"] = Decoder(model)
        for variant, decoder in variants.items():
            decoder.push_many(rows[:17])
            if variant.endswith("reset"):
                decoder.reset()
            while decoder.pending < 1 or (decoder.pending < 2 and decoder.steps < 30):
                decoder.push(rows[decoder.steps])
            (FIXTURES / f"snapshots/{variant}.bin").write_bytes(decoder.snapshot())
            tracks = variant.endswith("tracked")
            tracked = [[*decoder.probabilities, decoder.surprise]] if tracks else []
            position = [decoder.steps, decoder.pending, decoder.current]
            commits = finish_decoding(decoder, rows[decoder.steps :])
            tracked += [[*decoder.probabilities, decoder.surprise]] if tracks else []
            snapshots[f"{variant}.bin"] = {
                "model": name,
                "position": position,
                "tracked": tracked,
                "commits": commits,
            }
    write_json("models/expected.json", models)
    write_json("snapshots/expected.json", snapshots)


# Readings are (seconds from END, topic, payload). Each stream is clear at first, in doubt just
# before END so that steps are pending, and clear again after it.
LEVELS = [-3, 14, 13, -4, 5.5, 4.8, 5.3, 5.1, 12, 15, 5, -3, -4, 14, -5]
BEFORE = 8


def readings(stream, payload, every=300):
    """The last before END comes 0.9 of an interval before it, so its tick is open."""
    times = [round((n - BEFORE + 0.1) * every, 1) for n in range(len(LEVELS))]
    return [
        (at, f"in/{stream}", payload(level, END + at, n))
        for n, (at, level) in enumerate(zip(times, LEVELS, strict=True))
    ]


def pump(level, t, n):
    return {"flow": level, "valve": ["open", "shut"][n // 3 % 2], "t": t, "n": n + 40}


def plug(level, t, n):
    return {"power": level, "door": ["open", "shut"][n // 3 % 2], "t": t, "n": n + 40}


def by_feature(stream):
    power = readings(f"{stream}/power", lambda level, t, _: {"value": level, "t": t})
    door = readings(f"{stream}/door", lambda *given: {"value": plug(*given)["door"], "t": given[1]})
    return power + door


def split(found):
    found = sorted(found, key=lambda reading: reading[0])
    return [r for r in found if r[0] < 0], [r for r in found if r[0] >= 0]


def off_grid_story():
    def nested(level, t, n):
        return {"device": "a", "meter": {"flow": level}, "valve": pump(0, t, n)["valve"], "t": t}

    counted = readings("counted/a", pump)
    delayed = readings("delayed/a", pump, every=0.2)[:BEFORE]
    before, after = split(counted + readings("changes", nested) + delayed)
    return before, [counted[BEFORE - 2], counted[BEFORE - 1], *after]


def on_grid_story():
    # A reading is replaced by the next, of the same time. Taking its retry would undo that.
    timed = readings("timed/a", lambda level, t, n: plug(level, t, n + (n >= BEFORE - 1)))
    at, topic, last = timed[BEFORE - 1]
    replaced = at, topic, last | {"power": -30, "n": last["n"] - 1}
    arrival = readings("arrival/a", lambda level, *_: {"sound": level}, every=1)[:BEFORE]
    arrival[-1][2]["sound"] = 30
    before, after = split([replaced, *timed, *by_feature("changes/a"), *arrival])
    return before, [replaced, *after]


@contextlib.asynccontextmanager
async def steered(config):
    """The service in this process, with both its clocks set by the readings. It ends abruptly."""
    from streamhmm.service.service import prepared
    from streamhmm.streams.config import Config

    async def feed(found):
        nonlocal now
        for at, topic, payload in found:
            then, now = now, round((END + at) * 1e6)
            service.clock.now += now - then
            await until(lambda: (service.fleet.due() or 1 << 62) > service.clock.now)
            wanted = service.received + 1
            await flood(service.config.broker.url, [(topic, json.dumps(payload).encode())])
            await until(lambda wanted=wanted: service.received == wanted)

    now = (END - 7200) * 10**6
    with mock.patch("time.time_ns", lambda: now * 1000), prepared(Config.load(config)) as service:
        service.clock.advance = lambda running: None
        task = asyncio.create_task(service.run())
        await until(lambda: service.online)
        yield service, feed
        task.cancel()
        await asyncio.wait([task])


async def write_state_folder(name, before, scratch):
    shutil.copytree(FIXTURES / "models", scratch / "models")
    (scratch / "acl").write_text("topic readwrite #\ntopic deny out/bulk/parked\n")
    (folder := scratch / "service").mkdir()
    config, state = folder / "service.toml", folder / "service.state"
    decoders = (FIXTURES / name / "service.toml").read_text()
    with Mosquitto(scratch, f"{ROOMY}acl_file {scratch}/acl\n") as broker:
        head = f'[broker]\nurl = "{broker.url}"\n'
        config.write_text(head + decoders + (FIXTURES / "retired.toml").read_text())
        async with steered(config) as (service, feed):
            early = readings("retired/a", lambda level, t, n: pump(level, t - 7000, n), every=1)
            await feed([(at - 7000, *message) for at, *message in early[:BEFORE]])
            await asyncio.sleep(1)
        config.write_text(head + decoders)
        async with steered(config) as (service, feed):
            await feed([(n - 3600, "in/bulk/parked", {"flow": 20 * (n % 2)}) for n in range(12)])
            await feed(before[:-6])
            await asyncio.sleep(1)
            service.session.outbox.pump = lambda: None  # as if the broker had stopped answering
            await feed(before[-6:])
            bulk = [(f"in/bulk/{n % 3}", b'{"flow": %d}' % (n // 30 % 3 * 10)) for n in range(5200)]
            await flood(broker.url, bulk)
            await until(lambda: service.outbox_depth >= 5000)
            await asyncio.sleep(1)
            if name == "off_grid":
                state = shutil.copytree(state, scratch / "crashed")
    for file in ("state.db", "state.db-wal"):
        if (state / file).exists():
            write_gzip(f"{name}/{file}.gz", (state / file).read_bytes())


async def carried_on(name, decoders, backlog, live):
    with tempfile.TemporaryDirectory() as scratch, Mosquitto(scratch) as broker:
        folder = StateFolder(name, Path(scratch))
        async with folder.resumed(broker.url, decoders, backlog) as (_, published):
            await flood(broker.url, [(topic, json.dumps(sent).encode()) for topic, sent in live])
            await asyncio.sleep(8)
    states = folder.new_states(published)
    if arrival := states.get("out/arrival/a"):  # only as far as the open tick
        states["out/arrival/a"] = [s for s in arrival if s["time"][:19] <= "2026-03-10T12:00:00"]
    return dict(sorted(states.items()))


async def make_state_folder(name, before, after):
    with tempfile.TemporaryDirectory() as scratch:
        await write_state_folder(name, before, Path(scratch))
    backlog = [reading[1:] for reading in after]
    live = [reading[1:] for reading in readings("retired/a", pump)[BEFORE:]]
    same = await carried_on(name, f"{name}/service.toml", backlog, [])
    swapped = await carried_on(name, "retired.toml", [], live)
    cases = {
        "same": {"backlog": backlog, "states": same},
        "swapped": {"readings": live, "states": swapped},
    }
    write_json(f"{name}/expected.json", cases)


def lines(found):
    records = [
        {"topic": topic, "payload": json.dumps(payload), "time": round((END + at) * 1000)}
        for at, topic, payload in found
    ]
    return "".join(json.dumps(record) + "\n" for record in records)


def write_savepoint(folder, found, scratch):
    """From a socket to nowhere, because file sources and sinks put paths in their state."""
    from pyflink.common import Types
    from pyflink.datastream import DataStream
    from pyflink.java_gateway import get_gateway

    from examples.flink_job import RECORD, environment, read_line
    from streamhmm.flink import decode

    with socket.create_server(("127.0.0.1", 0)) as server:
        # State kept inside _metadata is labelled with an absolute path. Files have relative ones.
        in_files = {"execution.checkpointing.data-inline-threshold": "0"}
        env = environment(scratch / "checkpoints", in_files).set_parallelism(2)
        source = env._j_stream_execution_environment.socketTextStream(*server.getsockname())
        records = DataStream(source).map(read_line, RECORD).set_parallelism(1)
        decode(records, folder / "job.toml").map(lambda m: m[1], Types.STRING()).print()
        job = env.execute_async()
        with server.accept()[0] as connection:
            connection.sendall(lines(found).encode())
            time.sleep(30)
            kind = get_gateway().jvm.org.apache.flink.core.execution.SavepointFormatType.CANONICAL
            job._j_job_client.triggerSavepoint((scratch / "saved").as_uri(), kind).get()
            job.cancel().result()
    shutil.rmtree(folder / "savepoint", ignore_errors=True)
    shutil.copytree(next((scratch / "saved").iterdir()), folder / "savepoint")


def make_savepoint(scratch):
    from tests.flink.test_release import in_order, resume

    def streams(name):
        found = readings(f"counted/{name}", pump) + readings(f"timed/{name}", plug)
        return found + by_feature(f"topics/{name}") + by_feature(f"changes/{name}")

    # The last readings share a time, so the watermark stays short of them and they wait.
    before, after = split(streams("a") + split(streams("quiet"))[0])
    retry = 0, *readings("counted/a", pump)[BEFORE - 1][1:]
    (FIXTURES / "flink/later.jsonl").write_text(lines([retry, *after]))
    write_savepoint(FIXTURES / "flink", before, scratch)
    write_json("flink/expected.json", dict(sorted(in_order(resume(scratch / "again", 2)).items())))


def make_idle_savepoint(scratch):
    names = ("pumps/a", "pumps/b", "pumps/c", "retired/a")
    found = [reading for name in names for reading in readings(name, pump)[:BEFORE]]
    write_savepoint(FIXTURES / "flink_idle", found, scratch)


if __name__ == "__main__":
    if subprocess.run(["git", "diff", "--quiet", "962e460", "--", "streamhmm"]).returncode:
        sys.exit("only the code of commit 962e460 may write these fixtures")
    if "models" in sys.argv:
        make_models()
    if "off_grid" in sys.argv:
        asyncio.run(make_state_folder("off_grid", *off_grid_story()))
    if "on_grid" in sys.argv:
        asyncio.run(make_state_folder("on_grid", *on_grid_story()))
    if "flink" in sys.argv:
        with tempfile.TemporaryDirectory() as folder:
            make_savepoint(Path(folder))
    if "flink_idle" in sys.argv:
        with tempfile.TemporaryDirectory() as folder:
            make_idle_savepoint(Path(folder))
