"""Saves, removes and tries the user's models, for the window and the command line alike."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass

from studio.base.problems import StudioError, missing_name
from studio.base.values import Json
from studio.document.secrets import resource_without_secrets
from studio.materialize.scopes import lifecycle_of
from studio.sdk.model import ChatModel
from studio.sdk.registry import resource_types
from studio.user.host import make_host, opened, planned_model, planned_models
from studio.user.settings import IMPLIED_MODEL_TYPE, Settings, settings_file, update_settings


@dataclass(frozen=True)
class Preset:
    title: str
    kind: type[ChatModel]
    config: Mapping[str, Json]

    @property
    def url(self) -> str:
        return str(self.config.get("base_url", ""))

    @property
    def has_server(self) -> bool:
        return {"model_name", "base_url", "api_key_env"} <= self.kind.Config.model_fields.keys()


def presets() -> list[Preset]:
    """Each type's own provider first, then other providers, local servers, and the rest."""
    kinds = [kind for kind in resource_types().values() if issubclass(kind, ChatModel)]
    ranked = [
        ((not each.url, "localhost" in each.url, position > 0, kind.type_name != IMPLIED_MODEL_TYPE), each)
        for kind in kinds
        for position, each in enumerate(_presets_of(kind))
    ]
    return [each for _, each in sorted(ranked, key=lambda pair: (not pair[1].has_server, pair[0]))]


def _presets_of(kind: type[ChatModel]) -> list[Preset]:
    """A subclass does not stand for the providers of its base."""
    own = vars(kind).get("presets") or {kind.type_name.replace("_", " ").capitalize(): {}}
    return [Preset(title, kind, config) for title, config in own.items()]


def with_type(type_name: str, config: Mapping[str, Json]) -> dict[str, Json]:
    """As it is saved. Without a `type`, any release can read it."""
    return dict(config) if type_name == IMPLIED_MODEL_TYPE else {"type": type_name, **config}


def save_model(name: str, config: Mapping[str, Json], *, replaces: str = "", as_default: bool = False) -> None:
    """The first model becomes the default. Those that name the one that it `replaces` follow a change of name."""

    def save(settings: Settings) -> None:
        if name != replaces and name in settings.models:
            raise StudioError(f"there is already a model called {name}")
        settings.models = {
            name if each == replaces else each: {
                key: {"$shared": name} if named_model(value) == replaces else value for key, value in entry.items()
            }
            for each, entry in settings.models.items()
        }
        settings.models[name] = dict(config)
        if resource_without_secrets(dict(config))[1]:
            raise StudioError("the model holds a secret, which is never saved: name its variable, or store the key")
        # Planned last, it is the one on which a circle is reported.
        others = {each: entry for each, entry in settings.models.items() if each != name}
        planned, problems = planned_models({**others, name: config}, settings_file())
        for problem in problems:
            if problem.severity == "error" and problem.place.resource == name:
                raise StudioError(f"{problem.place.key}: {problem.message}" if problem.place.key else problem.message)
        if (kind := planned[name].kind) and kind.role != "model":
            raise StudioError(f"the type '{kind.type_name}' is no model")
        if as_default or settings.default_model in (None, replaces):
            settings.default_model = name

    update_settings(save)


def remove_model(name: str) -> Settings:
    def remove(settings: Settings) -> None:
        for other, config in settings.models.items():
            for key, value in config.items():
                if named_model(value) == name and other != name:
                    raise StudioError(f"{name} is the {key} of {other}; change that first")
        settings.models.pop(name, None)
        if settings.default_model == name:
            settings.default_model = None

    return update_settings(remove)


def known_model(name: str, models: Mapping[str, Json]) -> str:
    if name not in models:
        raise StudioError(missing_name("saved model", name, models))
    return name


def opened_model(name: str, models: Mapping[str, Json]) -> contextlib.AbstractAsyncContextManager[ChatModel]:
    return opened(planned_model(name, models, settings_file()).resource, make_host(None))


def named_model(value: Json) -> str | None:
    return str(value[lifecycle]).strip() if (lifecycle := lifecycle_of(value)) else None
