"""A script that prints the kernels that a model's first messages needed after its warm-up.

A kernel is obtained once in a process, so each model here needs some that those before it do not.
"""

import json

import streamhmm.service.service  # noqa: F401, as the running service has it
from streamhmm.kernels import compiling
from tests.kernels.every_kernel import EMISSIONS, LEFT_TO_RIGHT, model_of
from tests.support.classifiers import classified_fields, classified_model, random_classifier
from tests.support.fleets import Bench


def cases():
    classifier = random_classifier(["off", "low", "high"], [{"feature": "door", "symbol": "open"}])
    doors = classified_fields()["emissions"][1:]
    symbols = classified_model(features=None, emissions=doors, classifier=classifier)
    yield "symbols", symbols, [{"door": "open"}, {"door": None}]
    yield "classifier", classified_model(period=1, gap=5), [{"door": "open", "power": 2}]
    whole = {"n": 1, "a": 0, "b": 1, "t": 100, "c": 1, "m": 2}
    yield "every family", model_of(EMISSIONS, LEFT_TO_RIGHT), [whole, whole | {"a": None}]


def main():
    obtained, load, late = [], compiling._Cache.load_overload, {}

    def noting_load(cache, *arguments):
        obtained.append(cache._py_func.__qualname__)
        return load(cache, *arguments)

    compiling._Cache.load_overload = noting_load
    for name, model, payloads in cases():
        bench = Bench.of(model, max_lag=2, max_delay=3)
        bench.fleet.plans["d"].warm_up()
        obtained.clear()
        for payload in payloads * 3:
            bench.wait(1).send(payload)
        assert bench.wait(10).on()
        assert "surprise" in bench.on("out/current")[0]
        assert not bench.problems
        late[name] = obtained.copy()
    print(json.dumps(late))


if __name__ == "__main__":
    main()
