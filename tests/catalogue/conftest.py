import pytest

_DATA = ("Howell1", "cherry_blossoms", "rugged", "tulips", "nettle", "Wines2012", "Boreality")


@pytest.fixture(autouse=True, scope="session")
def catalogue_data(example_data):
    for name in _DATA:
        example_data(name)
