"""Runs each cmocka program of tests/unit/."""

import pytest
from support import BUILD, ROOT, run


@pytest.mark.parametrize("name", sorted(path.stem for path in (ROOT / "tests/unit").glob("*.c")))
def test_unit(name):
    result = run(BUILD / "tests" / name, status=None)
    assert result.returncode == 0, result.stdout + result.stderr
