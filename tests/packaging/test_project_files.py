import re
import tomllib

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.harness import ROOT
from worker.settings import Settings


def test_the_lock_pins_every_dependency_and_names_no_address():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lock = (ROOT / "constraints.txt").read_text()
    pins = dict(re.findall(r"^([\w.-]+)==(\S+)", lock, re.M))
    for group in [project["dependencies"], *project["optional-dependencies"].values()]:
        for wanted in map(Requirement, group):
            pin = pins.get(canonicalize_name(wanted.name))
            assert pin and pin in wanted.specifier, f"{wanted}: run `make lock`"
    assert "://" not in lock


def test_the_example_settings_load_and_show_the_true_defaults(tmp_path, monkeypatch):
    monkeypatch.setattr("os.environ", {})
    example = (ROOT / ".env.example").read_text()
    assert Settings(_env_file=ROOT / ".env.example") == Settings(_env_file=None)

    known = {field.validation_alias for field in Settings.model_fields.values()}
    unknown = set(re.findall(r"^#?([A-Z_]+)=", example, re.M)) - known
    assert unknown == {"ASKRELAY_URL", "ASKRELAY_API_KEY", "POSTGRES_PASSWORD"}

    defaults = re.sub(r"Examples?:\n(#\S.*\n)+", "\n", example)
    (tmp_path / ".env").write_text(re.sub(r"^#(?=[A-Z])", "", defaults, flags=re.M))
    assert dict(Settings(_env_file=tmp_path / ".env")) == dict(Settings(_env_file=None))
