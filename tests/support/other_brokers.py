"""Brokers besides mosquitto, each in a folder of its own and listening only on loopback."""

import contextlib
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

from streamhmm.tools.embedded_broker import free_port
from tests.support.brokers import listening


class _Broker:
    """A subclass writes its config in `command`."""

    protocol = "3.1.1"

    def __init__(self, folder):
        self.folder, self.port, self.environment = Path(folder), free_port(), {}
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self._processes = []

    def __enter__(self):
        try:
            process = self.spawn(self.command())
            deadline = time.monotonic() + 120
            while not listening(self.port):
                is_starting = process.poll() is None and time.monotonic() < deadline
                assert is_starting, (self.folder / "broker.log").read_text()
                time.sleep(0.05)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for process in self._processes:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def spawn(self, command):
        with (self.folder / "broker.log").open("a") as log:
            process = subprocess.Popen(
                command,
                cwd=self.folder,
                env=os.environ | self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._processes.append(process)
        return process

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return str(self.folder / name)


class Nats(_Broker):
    """It sends an unacknowledged message again after `ack_wait`, which by default is 30 s."""

    def __init__(self, folder, ack_wait="3s"):
        super().__init__(folder)
        self._ack_wait = ack_wait

    def command(self):
        settings = f"""
            server_name: test
            listen: "127.0.0.1:{free_port()}"
            jetstream {{ store_dir: "{self.folder}/nats" }}
            mqtt {{ listen: "127.0.0.1:{self.port}", ack_wait: "{self._ack_wait}" }}
        """
        program = shutil.which("nats-server", path=f"{os.environ['PATH']}:/usr/sbin")
        return [program or "nats-server", "-c", self.write("nats.conf", settings)]


class RabbitMq(_Broker):
    protocol = None  # it has spoken MQTT 5 since 3.13

    def command(self):
        settings = f"listeners.tcp = none\nmqtt.listeners.tcp.1 = 127.0.0.1:{self.port}\n"
        self.environment = {
            "HOME": str(self.folder),
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "ERL_EPMD_PORT": str(free_port()),
            "RABBITMQ_NODENAME": "test@localhost",
            "RABBITMQ_DIST_PORT": str(free_port()),
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "-kernel inet_dist_use_interface {127,0,0,1}",
            "RABBITMQ_CONF_ENV_FILE": self.write("env.conf", ""),
            "RABBITMQ_CONFIG_FILE": self.write("rabbitmq.conf", settings),
            "RABBITMQ_ENABLED_PLUGINS_FILE": self.write("plugins", "[rabbitmq_mqtt].\n"),
            "RABBITMQ_MNESIA_BASE": str(self.folder / "rabbitmq"),
            "RABBITMQ_LOG_BASE": str(self.folder),
        }
        self.spawn(["epmd"])  # left to Erlang, it would outlive the broker
        # On Debian, the command of this name changes to the system's user and folders.
        program = shutil.which("rabbitmq-server")
        if program is None or program.startswith("/usr/sbin"):
            program = "/usr/lib/rabbitmq/bin/rabbitmq-server"
        return [program]


class Aedes(_Broker):
    """Node-RED's broker. NODE_PATH must lead to npm's `aedes`."""

    def command(self):
        script = f"""
            const {{ Aedes }} = require("aedes");
            Aedes.createBroker().then((broker) =>
                require("net").createServer(broker.handle).listen({self.port}, "127.0.0.1"));
        """
        return ["node", self.write("broker.cjs", script)]


class ActiveMq(_Broker):
    """From Debian's `activemq` and `libmqtt-client-java`."""

    def command(self):
        home = Path("/usr/share/activemq")
        broker = f"broker:(mqtt://127.0.0.1:{self.port})?useJmx=false&dataDirectory={self.folder}"
        places = f"-Dactivemq.home={home}", f"-Dactivemq.base={self.folder}"
        codec = "-Dactivemq.classpath=/usr/share/java/mqtt-client.jar"  # the package leaves it out
        return ["java", *places, codec, "-jar", home / "bin/activemq.jar", "start", broker]
