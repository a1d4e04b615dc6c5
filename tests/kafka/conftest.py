from importlib.util import find_spec

import pytest
from structlog.testing import capture_logs

from tests.kafka.support import Plant


@pytest.fixture(params=["kafka-python", "confluent"])
def client_name(request):
    if request.param == "confluent" and not find_spec("confluent_kafka"):
        pytest.skip("pip install confluent-kafka to test confluent-kafka too")
    return request.param


@pytest.fixture
def plant(broker, prefix, client_name):
    return Plant(broker, prefix, client_name)


@pytest.fixture
def flags(plant, tmp_path):
    """What makes a command work on `plant`."""
    path = tmp_path / "config.yaml"
    path.write_text(plant.config.model_dump_json())
    return "--config", path


@pytest.fixture
def logged():
    """Gives all that was logged, as one text."""
    with capture_logs() as entries:
        yield lambda: str(entries)
