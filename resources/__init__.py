"""Files that ship with the app."""

from pathlib import Path

FOLDER = Path(__file__).parent
ICON = FOLDER / "icon.svg"
STYLES = FOLDER / "styles"

SAMPLE_THINK = FOLDER / "models" / "sample-think.gguf"
SAMPLE_HARMONY = FOLDER / "models" / "sample-harmony.gguf"
SAMPLE_PROMPTS = (
    "Hello!",
    "Pick a colour.",
    "Think twice.",
    "Explain attention in about 300 words.",
)
