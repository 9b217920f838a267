import glob
import json
import subprocess
import time

import pytest
import trustme

from streamhmm.errors import InputError
from streamhmm.mqtt.connection import connect
from streamhmm.mqtt.credentials import settings_for
from streamhmm.mqtt.link import Lost
from streamhmm.streams.config import Broker, Config
from streamhmm.tools.embedded_broker import free_port
from tests.support.brokers import ROOMY, flood, running, until, watching, write_config
from tests.support.meddling import Meddler


async def decodes(broker, config, **login):
    async with watching(broker.url, **login) as seen, running(config):
        await seen.send("in/a", "walk")
        return (await seen.wait("out/a"))[0]["state"] == "sunny"


@pytest.fixture
def tls(tmp_path):
    """A listener's settings, with certificates made for the test."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    for name, subject in (("server", "localhost"), ("client", "someone")):
        authority.issue_cert(subject).private_key_and_cert_chain_pem.write_to_path(
            tmp_path / f"{name}.pem"
        )
    return (
        f"cafile {tmp_path}/ca.pem\ncertfile {tmp_path}/server.pem\nkeyfile {tmp_path}/server.pem\n"
    )


@pytest.mark.parametrize("scheme", ["mqtts", "ws", "wss"])
async def test_transports(mosquitto, tmp_path, tls, scheme, capfd):
    port, secure = free_port(), scheme != "ws"
    kind = "protocol websockets\nsocket_domain ipv4\n" * scheme.startswith("ws")
    try:
        broker = mosquitto(f"{ROOMY}listener {port} 127.0.0.1\n{kind}{tls * secure}")
    except AssertionError:
        if "Websockets support not available" in capfd.readouterr().err:
            pytest.skip("this mosquitto was built without WebSockets")
        raise
    config = write_config(
        tmp_path, f"{scheme}://localhost:{port}", broker='ca_file = "ca.pem"' * secure
    )
    async with watching(broker.url) as seen, running(config):
        await flood(broker.url, [("in/a", b"walk" + b" " * (n % 300)) for n in range(1500)])
        assert [c["index"] for c in await seen.wait("out/a", 1500)] == list(range(1500))


@pytest.mark.parametrize(
    ("host", "settings"), [("localhost", ""), ("127.0.0.1", 'ca_file = "ca.pem"')]
)
async def test_an_unknown_authority_or_another_name_is_refused(
    mosquitto, tmp_path, tls, host, settings
):
    mosquitto(f"listener {(port := free_port())} 127.0.0.1\n{tls}")
    with pytest.raises(InputError, match="has a certificate that fails"):
        async with running(write_config(tmp_path, f"mqtts://{host}:{port}", broker=settings)):
            pass


async def test_client_certificates(mosquitto, tmp_path, tls):
    broker = mosquitto(
        f"listener {(port := free_port())} 127.0.0.1\n{tls}require_certificate true\n"
    )
    url, trusting = f"mqtts://localhost:{port}", 'ca_file = "ca.pem"\n'
    with pytest.raises(Lost, match="certificate"):
        async with connect(Config.load(write_config(tmp_path, url, broker=trusting)).broker):
            pass
    assert await decodes(
        broker, write_config(tmp_path, url, broker=f'{trusting}cert_file = "client.pem"')
    )


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
async def test_logins(mosquitto, tmp_path, monkeypatch, caplog, protocol):
    subprocess.run(
        ["mosquitto_passwd", "-c", "-b", tmp_path / "users", "ann", "hunter2"], check=True
    )
    broker = mosquitto(f"password_file {tmp_path}/users\n", anonymous=False)
    (tmp_path / "password").write_text("hunter2\r\n")
    settings = f'protocol = "{protocol}"\nusername = "ann"\npassword_file = "password"'
    config = write_config(tmp_path, broker.url, broker=settings)
    caplog.set_level("DEBUG")
    assert await decodes(broker, config, username="ann", password="hunter2")
    monkeypatch.setenv("STREAMHMM_PASSWORD", "hunter3")
    with pytest.raises(InputError, match="refused the login: Not authorized") as caught:
        async with running(config):
            pass
    assert "hunter" not in caplog.text + str(caught.value)


async def test_a_refused_state_is_reported_and_kept_until_it_is_allowed(mosquitto, tmp_path):
    (rules := tmp_path / "acl").write_text("topic readwrite #\ntopic deny out/a\n")
    broker = mosquitto(f"acl_file {rules}\n")
    config = write_config(tmp_path, broker.url)
    async with watching(broker.url) as seen, running(config):
        await seen.send("in/a", "walk")
        await seen.send("in/b", "walk")
        await seen.wait("out/b")
        (error,) = await seen.wait("streamhmm/errors")
    assert error["topic"] == "out/a" and "Not authorized" in error["cause"]
    rules.write_text("topic readwrite #\n")
    broker.stop()
    broker.start()
    async with watching(broker.url) as seen, running(config):
        assert (await seen.wait("out/a"))[0]["index"] == 0


async def test_a_refused_subscription_stops_it(mosquitto, tmp_path):
    plugins = glob.glob("/usr/lib/*/mosquitto_dynamic_security.so")
    if not plugins:
        pytest.skip("needs mosquitto's dynamic security plugin")
    (tmp_path / "rules.json").write_text(
        json.dumps({"defaultACLAccess": {"publishClientSend": True, "subscribe": False}})
    )
    broker = mosquitto(f"plugin {plugins[0]}\nplugin_opt_config_file {tmp_path}/rules.json\n")
    with pytest.raises(InputError, match='refused a subscription to "in/\\+": Not authorized'):
        async with running(write_config(tmp_path, broker.url)):
            pass


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
async def test_a_link_reads_only_so_much_and_acknowledges_only_when_told(mosquitto, protocol):
    broker = mosquitto("max_inflight_messages 0\nmax_queued_messages 9999\n")
    settings = Broker(url=broker.url, protocol=protocol)
    async with connect(settings, "kept", persistent=True) as link:
        await link.listen(["t"])
        await flood(broker.url, [("t", b"%d" % n) for n in range(5000)])
        await until(lambda: link.full)
        assert len(link.inbox) == 2000
        link.acknowledge(delivery[2] for delivery in link.inbox[:10])
        link.take(2000)
        link.ping()
        while not link.pongs:
            link.take(len(await until(lambda: link.inbox or [0] * link.pongs)))
    async with connect(settings, "kept", persistent=True) as link:
        _, payload, _, dup, *_ = (await until(lambda: link.inbox))[0]
        assert (link.session_present, payload, dup) == (True, b"10", True)


async def test_a_state_too_large_for_the_broker_blocks_no_other(mosquitto, tmp_path):
    broker = mosquitto("max_packet_size 600\n")
    async with watching(broker.url) as seen, running(write_config(tmp_path, broker.url)):
        await seen.send(f"in/{'x' * 250}", "walk")
        await seen.send("in/b", "walk")
        await seen.wait("out/b")
        assert "packet size" in (await seen.wait("streamhmm/errors"))[0]["cause"]


def test_another_broker_is_not_given_the_environments_password(monkeypatch):
    monkeypatch.setenv("STREAMHMM_USERNAME", "ann")
    monkeypatch.setenv("STREAMHMM_PASSWORD", "hunter2")
    assert [settings_for(Broker(), foreign)["password"] for foreign in (False, True)] == [
        "hunter2",
        None,
    ]


@pytest.mark.long
async def test_a_pong_that_waits_behind_a_long_backlog_does_not_end_the_connection(mosquitto):
    broker, pong = mosquitto(), 13

    def hold_pongs(header, body):
        return None if header >> 4 == pong else (header, body)

    async with (
        Meddler(broker.port, to_client=hold_pongs) as proxy,
        connect(Broker(url=proxy.url)) as link,
    ):
        await link.listen(["t"])
        link._paho._keepalive = 2
        began = time.monotonic()
        while time.monotonic() < began + 4:
            if time.monotonic() > began + 0.5 and not link.pings:  # between two of paho's own
                link.ping()
            await flood(broker.url, [("t", b"")])
            link.finish_inbox()
            link.check()
        with pytest.raises(Lost, match="Keep alive"):
            await link.until(lambda: False)
