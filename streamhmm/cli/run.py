from streamhmm.cli.options import ConfigFile


def run(config: ConfigFile) -> None:
    """Decode live MQTT streams until stopped. SIGHUP reloads the config and the models."""
    import asyncio
    import gc
    import logging
    import signal

    from streamhmm.service import running
    from streamhmm.service.reloading import reload_when_asked
    from streamhmm.service.service import Service, prepared
    from streamhmm.streams.config import Config

    async def serve(service: Service) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, service.stop)
        asked = asyncio.Event()
        asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, asked.set)
        reloading = asyncio.create_task(reload_when_asked(service, config, asked))
        try:
            await running.run(service)
        finally:
            reloading.cancel()

    def leave(*_: object) -> None:
        raise SystemExit(0)

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", force=True)
    signal.signal(signal.SIGTERM, leave)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # the files are being read anyway
    with prepared(Config.load(config)) as service:
        # The collector would otherwise walk Numba's objects and every stream's, again and again.
        gc.freeze()
        gc.set_threshold(50_000)
        asyncio.run(serve(service))
