"""`midthought-cli prompt`."""

import argparse
import json

from app import model
from app.chat.reply import printable, to_text
from app.cli.inputs import read_inputs
from app.errors import UserError
from app.formats.dialect import Dialect


def show(options: argparse.Namespace) -> int:
    if not options.model and not options.template_file:
        raise UserError("Give a model with -m, or a template with --template.")
    inputs = read_inputs(options)
    file = model.open_file(options.model) if options.model else None
    template, tokenizer = (file.template, file.vocabulary) if file else ("", None)
    dialect = Dialect(template, tokenizer, inputs.settings)
    head, reply = dialect.start(inputs.history, inputs.draft(dialect))
    prompt = head.followed_by(reply)
    if options.json:
        result: dict[str, object] = {"text": printable(to_text(prompt.data))}
        if file:
            result["tokens"] = prompt.tokenize(file.vocabulary).tokens
        print(json.dumps(result))
    else:
        print(to_text(prompt.data), end="")
    return 0
