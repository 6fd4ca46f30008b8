import pytest

pytest.register_assert_rewrite("using")


def pytest_addoption(parser):
    parser.addoption("--edition", action="append")
    parser.addoption("--debian-root", help="A clean Debian, which is copied and not changed.")


def pytest_generate_tests(metafunc):
    metafunc.parametrize("edition", metafunc.config.getoption("edition"), scope="module")
