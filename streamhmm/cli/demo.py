from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from streamhmm.cli.printing import print_table

if TYPE_CHECKING:
    from streamhmm.tools.demo import Simulation

_STEPS, _PACE = 300, 0.02
_BARS, _COLOURS = "▁▂▃▄▅▆▇█", {"idle": "blue", "washing": "yellow", "spinning": "magenta"}


def demo(
    web: Annotated[
        bool, Option("--web", help="Also serve the live page, and go on until Ctrl-C.")
    ] = False,
) -> None:
    """Decode simulated washing machines through a built-in broker."""
    import asyncio
    import contextlib

    print("Three washing machines publish noisy power readings over MQTT.", flush=True)
    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(_play(web))


async def _play(web: bool) -> None:
    import asyncio

    from rich.console import Console
    from rich.live import Live

    from streamhmm.tools.demo import simulated

    console = Console(highlight=False)
    async with simulated(web) as simulation:
        playing = asyncio.create_task(simulation.play(_STEPS, _PACE, seed=1))
        with Live(console=console, auto_refresh=False, transient=not console.is_terminal) as live:
            while not playing.done():
                await asyncio.wait([playing], timeout=0.1 if console.is_terminal else 1)
                if console.is_terminal:
                    live.update(_picture(simulation, console.width - 22), refresh=True)
                else:
                    print(_line(simulation), flush=True)
        playing.result()
        _summary(simulation)
        if web:
            print(f"\nStill running at {simulation.service.page_url}. Ctrl-C ends it.", flush=True)
            await simulation.play(400_000, 0.25, seed=None)


def _picture(simulation: "Simulation", width: int) -> Any:
    from rich.text import Text

    text = Text("\n")
    for name, machine in simulation.machines.items():
        first = max(0, len(machine.readings) - width)
        bars = "".join(_BARS[min(7, max(0, int(power / 90)))] for power in machine.readings[first:])
        text.append(f"{name:<10}{bars} {machine.readings[-1] if bars else 0:.0f} W\n{'':<10}")
        for commit in machine.commits[first:]:
            text.append("▀", _COLOURS[commit["state"]])
        for commit in machine.commits[-1:]:
            text.append(f" {commit['state']}", f"bold {_COLOURS[commit['state']]}")
        text.append("\n")
    return text


def _line(simulation: "Simulation") -> str:
    heard = [(name, m) for name, m in simulation.machines.items() if m.commits]
    return "   ".join(
        f"{name} {m.readings[m.commits[-1]['index']]:4.0f} W {m.commits[-1]['state']:<8}"
        for name, m in heard
    )


def _summary(simulation: "Simulation") -> None:
    import numpy as np

    machines, names = simulation.machines.values(), list(_COLOURS)
    truth = np.array([machine.truth for machine in machines])
    paths = {
        "streamhmm": np.array([[names.index(c["state"]) for c in m.commits] for m in machines]),
        "threshold rule": np.array([machine.by_threshold() for machine in machines]),
        "the truth": truth,
    }
    rows = [
        (name, f"{(path == truth).mean():.1%}", np.count_nonzero(np.diff(path)))
        for name, path in paths.items()
    ]
    print_table(f"{truth.size} readings", ["", "accuracy", "flips"], rows)
    lags = np.array([commit["lag"] for machine in machines for commit in machine.commits])
    print(
        f"\nMean lag {lags.mean():.1f} readings, at most {lags.max()};"
        f" {(lags == 0).mean():.0%} of states were final at once."
    )
