"""The script that people write first: aiomqtt, json, a numpy step, and `await publish`.

It publishes the best state so far, with no backpointers and no disk.
Arguments: MODEL PORT all|changes nodelay|default
"""

import asyncio
import json
import socket
import sys

import aiomqtt
import numpy as np


async def main(path, port, publish, sockets):
    with open(path) as file:
        model = json.load(file)
    weights, (emission,) = np.log(model["transitions"]), model["emissions"]
    means, variances = np.array(emission["means"])[:, 0], np.array(emission["variances"])[:, 0]
    options = [(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)] * (sockets == "nodelay")
    offsets, streams = -0.5 * np.log(variances), {}
    async with aiomqtt.Client("127.0.0.1", int(port), socket_options=options) as client:
        await client.subscribe("in/+", 1)
        print("Decoding", file=sys.stderr, flush=True)
        async for message in client.messages:
            key, x = message.topic.value[3:], json.loads(message.payload)["x0"]
            delta, last, index = streams.get(key) or (np.zeros(len(means)), None, 0)
            delta = (
                (delta[:, None] + weights).max(axis=0)
                + offsets
                - 0.5 * (x - means) ** 2 / variances
            )
            state = model["states"][delta.argmax()]
            streams[key] = delta, state, index + 1
            if publish == "all" or state != last:
                await client.publish(f"out/{key}", json.dumps({"index": index, "state": state}), 1)


asyncio.run(main(*sys.argv[1:5]))
