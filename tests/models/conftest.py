from tests.models.fixtures import hub, user  # noqa: F401
