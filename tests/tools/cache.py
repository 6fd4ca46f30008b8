"""Where the tests keep third-party files, which stay out of the repository."""

from platformdirs import user_cache_path

CACHE = user_cache_path("midthought", appauthor=False) / "tests"
