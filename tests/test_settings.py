import pytest

from app.errors import UserError
from app.settings import Sampling, Settings


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"temperature": float("nan")}, "Temperature must be a number"),
        ({"temperature": -1}, "Temperature"),
        ({"top_p": 1.5}, "Top p must be a number from 0 to 1, not 1.5"),
        ({"top_k": 2.5}, "Top k must be a whole number"),
        ({"max_tokens": 0}, "Token budget"),
        ({"max_tokens": None}, "Token budget"),
        ({"max_tokens": 10**400}, "Token budget"),
        ({"reasoning_effort": "8"}, "one of none, minimal, low"),
        ({"cache_type": ""}, "one of f16, q8_0, q4_0"),
        ({"cache_type": "q8_0", "flash_attention": "off"}, "q8_0 cache needs flash attention"),
        ({"batch_size": 32}, "Batch size must be a whole number from 64"),
        ({"gpus": "RTX 4090"}, "GPUs must be numbers"),
        ({"gpus": "-1"}, "GPUs must be numbers"),
        ({"seed": True}, "Seed"),
        ({"thinking": "yes"}, "Thinking must be true or false"),
        ({"template_variables": "[1]"}, "JSON object"),
        ({"template_variables": "[" * 100_000}, "not valid JSON"),
    ],
)
def test_nonsense_is_named(values, cause):
    with pytest.raises(UserError, match=cause):
        Settings(**values)


def test_the_user_overrules_the_model_and_the_model_the_defaults():
    sampling = Settings(temperature=0).sampling({"temperature": 0.6, "top_k": 20})
    assert sampling == Sampling(temperature=0, top_k=20)
