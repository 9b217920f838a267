"""A service whose history is filled without a broker."""

from streamhmm.readings.reading import Envelope, moment_at

WEB = '[web]\naddress = "127.0.0.1:0"\n'


def feed(service, topic, rows, block=None):
    """`rows` are (seconds since 1970, payload). The history is written every `block` of them."""
    for number, (seconds, payload) in enumerate(rows, 1):
        now = moment_at(round(seconds * 1e6), service.listening.clock)
        service.fleet.feed(Envelope(topic, str(payload).encode()), now)
        while service.fleet.behind:
            service.fleet.carry_on(now)
        service.out.events.clear()
        if block and number % block == 0:
            service.archive.write()
            service.archive.read(("", ""), lambda _: None).result()
    service.save(has_progressed=False)
