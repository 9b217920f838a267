from streamhmm.cli.options import ConfigFile


def run(config: ConfigFile) -> None:
    """Decode live MQTT streams until stopped."""
    import asyncio
    import gc
    import logging
    import signal

    from streamhmm.service import running
    from streamhmm.service.service import Service, prepared
    from streamhmm.streams.config import Config

    async def serve(service: Service) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, service.stop)
        await running.run(service)

    def leave(*_: object) -> None:
        raise SystemExit(0)

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", force=True)
    signal.signal(signal.SIGTERM, leave)
    with prepared(Config.load(config)) as service:
        # The collector would otherwise walk Numba's objects and every stream's, again and again.
        gc.freeze()
        gc.set_threshold(50_000)
        asyncio.run(serve(service))
