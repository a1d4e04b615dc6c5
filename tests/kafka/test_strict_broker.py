"""A broker that wants TLS and a password, and soon forgets whoever is idle."""

import shutil
import socket
import subprocess
import time

import pytest

from stream_monitor.kafka.clients import BrokerError, connect
from tests.conftest import LocalBroker
from tests.kafka.support import Plant, readings, wait_for

PASSWORD = "open-sesame"
IDLE_MS = 1500


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    """Its address, and the settings that it takes."""
    if not shutil.which("openssl"):
        pytest.skip("openssl makes the certificate")
    home = tmp_path_factory.mktemp("strict")
    key, certificate, both = (home / name for name in ("key.pem", "cert.pem", "both.pem"))
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext"
    files = ["-keyout", key, "-out", certificate]
    subprocess.run([*request.split(), "subjectAltName=IP:127.0.0.1", *files], check=True)
    both.write_text(key.read_text() + certificate.read_text())
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    login = "org.apache.kafka.common.security.plain.PlainLoginModule"
    broker = LocalBroker(home / "broker")
    try:
        broker(
            "start",
            f"listeners=SASL_SSL://{address}",
            "ssl.keystore.type=PEM",
            f"ssl.keystore.location={both}",
            "sasl.enabled.mechanisms=PLAIN",
            f'listener.name.sasl_ssl.plain.sasl.jaas.config={login} required user_a="{PASSWORD}";',
            f"connections.max.idle.ms={IDLE_MS}",
            f"transactional.id.expiration.ms={IDLE_MS}",
            "transaction.remove.expired.transaction.cleanup.interval.ms=200",
        )
        security = {"protocol": "SASL_SSL", "username": "a", "ca_file": certificate}
        yield address, security | {"password": PASSWORD}
    finally:
        broker("stop", "--delete")


@pytest.fixture
def plant(strict, prefix, client_name):
    made = Plant(strict[0], prefix, client_name)
    made.configure({"security": strict[1]})
    return made


def test_tls_with_sasl_and_the_password_from_the_environment(plant, tmp_path, cli, monkeypatch):
    plant.send(readings(0, 450))
    path = tmp_path / "config.yaml"
    path.write_text(plant.config.model_dump_json(exclude={"kafka": {"security": {"password"}}}))
    monkeypatch.setenv("STREAM_MONITOR_KAFKA__SECURITY__PASSWORD", PASSWORD)
    done = cli("--verbose", "run", "--drain", "--config", path)
    assert done.returncode == 0, done.stderr
    assert PASSWORD not in done.stdout + done.stderr
    plant.assert_alerts_as_from_a_file(readings(0, 450))


@pytest.mark.parametrize(
    ("wrong", "why"), [({}, "authenticat"), ({"ca_file": None}, "certificate")]
)
def test_a_refusal_says_why(plant, strict, monkeypatch, wrong, why):
    monkeypatch.setattr("stream_monitor.kafka.clients.port.CONNECT_SECONDS", 1)
    plant.configure({"security": strict[1] | {"password": "mistyped"} | wrong})
    with pytest.raises(BrokerError, match=f"(?i){why}") as refused:
        connect(plant.kafka)
    assert "mistyped" not in str(refused.value)


def test_a_worker_goes_on_after_its_connections_and_its_id_have_expired(plant):
    plant.send(readings(0, 420))
    with plant.running() as worker:
        wait_for(lambda: worker.metrics.totals["readings"] == 2100)
        time.sleep(2 * IDLE_MS / 1000)
        plant.send(readings(420, 450))
        wait_for(lambda: worker.metrics.totals["readings"] == 2250)
    plant.assert_alerts_as_from_a_file(readings(0, 450))
