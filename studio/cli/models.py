"""`studio models`."""

import argparse
import asyncio
import contextlib
import getpass
import json
import sys
import time

from studio.base.problems import StudioError, choices_hint
from studio.base.values import Json
from studio.cli.arguments import pair
from studio.cli.console import DONE, RUN_FAILED, print_json, print_table, say, shortened
from studio.document.secrets import resource_without_secrets
from studio.sdk.model import ModelError, Prompt
from studio.user.models import Preset, known_model, opened_model, presets, remove_model, save_model, with_type
from studio.user.settings import IMPLIED_MODEL_TYPE, load_settings, store_key, update_settings

_GREETING = Prompt([{"role": "user", "content": "Reply with the one word: ready"}], {"max_tokens": 200})


class _Unwatched:
    def text(self, piece: str, *, restart: bool = False) -> None: ...

    def thinking(self, piece: str) -> None: ...


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION")
    for each in (parser, actions.add_parser("list", help="list the saved models (the default)")):
        each.add_argument("--json", action="store_true", default=argparse.SUPPRESS, help="print JSON, not a table")
    actions.add_parser("providers", help="list the providers and local servers that add knows")
    add = actions.add_parser("add", help="save a model; the first becomes the default")
    add.add_argument("name", metavar="NAME", help="what to call it")
    add.add_argument("--provider", help="such as anthropic or ollama (default: openai, or any server at --base-url)")
    add.add_argument("--model", metavar="MODEL", help="the model, as the server names it (default: NAME)")
    add.add_argument("--base-url", metavar="URL", help="the server, in place of the provider's")
    add.add_argument("--key-env", metavar="VARIABLE", help="the variable that holds the key")
    add.add_argument("--store-key", action="store_true", help="ask for the key, and keep it in the system keyring")
    add.add_argument("--fallback", metavar="NAME", help="the saved model that takes over if this one fails")
    add.add_argument("--set", type=pair, action="append", default=[], metavar="KEY=VALUE", help="any other setting")
    add.add_argument("--default", action="store_true", help="make it the default")
    add.add_argument("--replace", action="store_true", help="replace a model of this name")
    test = actions.add_parser("test", help="send one short prompt, which the provider may charge for")
    test.add_argument("names", nargs="*", metavar="NAME", help="by default, the default model")
    for action, words in (("default", "make a saved model the default"), ("remove", "remove a saved model")):
        actions.add_parser(action, help=words).add_argument("name", metavar="NAME")


def main(args: argparse.Namespace) -> int:
    settings = load_settings()
    models = settings.models
    if args.action == "add":
        _add(args)
    elif args.action == "test":
        names = [known_model(name, models) for name in args.names or filter(None, [settings.default_model])]
        if not names:
            raise StudioError("there is no default model; name a saved one, or save one with: studio models add")
        answered = [asyncio.run(_test(name, models)) for name in names]
        return DONE if all(answered) else RUN_FAILED
    elif args.action == "default":
        update_settings(lambda saved: setattr(saved, "default_model", known_model(args.name, saved.models)))
        say(f"{args.name} is the default model")
    elif args.action == "remove":
        remove_model(known_model(args.name, models))
        say(f"removed {args.name}")
    elif args.action == "providers":
        rows = [(_slug(each.title), each.url, str(each.config.get("api_key_env", ""))) for each in presets()]
        print_table([("PROVIDER", "SERVER", "KEY"), *rows])
    else:
        _list(models, settings.default_model, "json" in args)
    return DONE


def _list(models: dict[str, Json], default: str | None, as_json: bool) -> None:
    shown = {name: resource_without_secrets({"type": IMPLIED_MODEL_TYPE, **each})[0] for name, each in models.items()}
    if as_json:
        print_json([{"name": name, "default": name == default, **each} for name, each in shown.items()])
    elif shown:
        rows = [
            (
                name + " (default)" * (name == default),
                *(str(each.get(key) or "") for key in ("type", "model_name", "base_url")),
                "".join(map(str, fallback.values())) if isinstance(fallback := each.get("fallback"), dict) else "",
            )
            for name, each in shown.items()
        ]
        print_table([("NAME", "TYPE", "MODEL", "SERVER", "FALLBACK"), *rows])
    else:
        say("there are no saved models; save one with: studio models add NAME --provider PROVIDER")


def _add(args: argparse.Namespace) -> None:
    if not (name := args.name.strip()):
        raise StudioError("the model's name is empty")
    preset = _preset(args.provider or IMPLIED_MODEL_TYPE)
    config = {"model_name": args.model or name, **preset.config} if preset.has_server else dict(preset.config)
    if args.store_key or args.base_url:  # A provider's key is not for another server, and would hide a stored one.
        config.pop("api_key_env", None)
    given = {
        "base_url": args.base_url,
        "api_key_env": args.key_env,
        "fallback": args.fallback and {"$shared": args.fallback},
    }
    config |= {key: value for key, value in given.items() if value}
    config |= {key: _value(text, preset, key) for key, text in args.set}
    if config.get("base_url") == "" or (args.store_key and not config.get("base_url")):
        raise StudioError("give the server's address with --base-url")
    if args.store_key:
        key = (getpass.getpass("Key: ") if sys.stdin.isatty() else sys.stdin.readline()).strip()
        if not key:
            raise StudioError("no key was given, so nothing was saved")
        store_key(preset.kind.key_address(config["base_url"]), key)
    replaces = name if args.replace else ""
    save_model(name, with_type(preset.kind.type_name, config), replaces=replaces, as_default=args.default)
    say(f"saved {name}; try it with: studio models test {name}")


def _preset(provider: str) -> Preset:
    known = {_slug(each.title): each for each in presets()}
    fitting = [each for slug, each in known.items() if _slug(provider) in slug.split("-")]
    if found := known.get(_slug(provider)) or (fitting[0] if len(fitting) == 1 else None):
        return found
    raise StudioError(f"there is no provider '{provider}'{choices_hint(provider, known)}")


def _slug(title: str) -> str:
    return "-".join("".join(c for c in title.lower().replace("-", " ") if c.isalnum() or c in ". ").split())


def _value(text: str, preset: Preset, key: str) -> Json:
    """JSON, unless the setting takes text."""
    field = preset.kind.Config.model_fields.get(key)
    with contextlib.suppress(ValueError):
        return text if field and field.annotation in (str, str | None) else json.loads(text)
    return text


async def _test(name: str, models: dict[str, Json]) -> bool:
    try:
        async with opened_model(name, models) as model:
            began = time.monotonic()
            try:
                reply = await model.complete(model.request(_GREETING), _Unwatched())
            except ModelError as error:
                if not error.adapted:
                    raise
                reply = await model.complete(model.request(_GREETING), _Unwatched())
    except StudioError as error:
        say(f"✗ {name}: {error}")
        return False
    print_table([(f"✓ {name}", f"{time.monotonic() - began:.1f} s", str(reply.usage), shortened(reply.text, 60))])
    return True
