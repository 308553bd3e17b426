"""Files from callers. A caller sends a file's content, and never a path or the value of a stored file."""

import asyncio
from collections.abc import AsyncGenerator, Mapping, Sequence
from pathlib import Path

from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request

from studio.base.file_values import Upload, from_data_url, is_data_url, with_attached
from studio.base.files import parse_json
from studio.base.problems import StudioError
from studio.base.values import Json
from studio.engine.reply import MESSAGE
from studio.runs.inputs import InputError, converted, file_inputs, message_input, shared_out, takes_file, with_files
from studio.sdk.plan import Plan
from studio.server.options import ServeOptions
from studio.server.wire import read_bytes, refusing_faults, too_large
from studio.store.files import put
from studio.store.store import Store

_OWN = ("input", "thread", "wait")


def as_uploads(plan: Plan, fields: Mapping[str, Json]) -> Mapping[str, Json]:
    def take(given: Json, name: str, folder: Path) -> Json:
        if folder.is_absolute() or isinstance(given, Upload):  # The first is the graph's own default.
            return given if isinstance(given, Upload) else folder / given
        if not is_data_url(given):
            raise InputError(
                f"the input '{name}' takes a file: send its content as a data: URL, or as a multipart upload"
            )
        try:
            return from_data_url(given, name)
        except StudioError as error:
            raise InputError(f"the input '{name}': {error}") from None

    return with_files(plan, fields, take) if file_inputs(plan) else fields


async def with_message(
    store: Store, plan: Plan, text: str, uploads: Sequence[Upload]
) -> tuple[dict[str, Json], list[Json]]:
    """A chat's message and its files as an input. Also gives the files that no input takes, which are then stored."""
    with refusing_faults():
        given, rest = shared_out(plan, uploads)
        files = await asyncio.to_thread(lambda: [put(store, each) for each in rest]) if rest else []
        return message_input(plan, MESSAGE, with_attached(text, files), given), files


async def read_form(request: Request, plan: Plan, options: ServeOptions) -> dict[str, Json]:
    """A multipart request as the JSON one that means the same. A part is an input, unless it is one of `_OWN`."""

    async def content() -> AsyncGenerator[bytes, None]:
        yield await read_bytes(request, options)

    try:
        form = await MultiPartParser(request.headers, content(), max_part_size=options.max_body).parse()
    except (MultiPartException, ValueError) as error:
        raise StudioError(f"the request's form: {error}") from None
    texts = {name: part for name, part in form.multi_items() if isinstance(part, str)}
    if sum(map(len, texts.values())) > options.max_body:
        raise too_large(options)
    own = {name: texts.pop(name) for name in _OWN if name in texts and name not in (plan.inputs or ())}
    body = {name: text if name == "thread" else parse_json(text, f"the part '{name}'") for name, text in own.items()}
    fields = converted(plan, texts)
    for name, part in form.multi_items():
        if isinstance(part, UploadFile) and (part.filename or part.size):  # A browser sends an empty one for none.
            upload = Upload(await part.read(), part.filename or name, part.content_type or "")
            if takes_file((plan.inputs or {}).get(name, {}).get("items")):
                fields.setdefault(name, []).append(upload)
            elif name in fields or (plan.inputs is not None and not takes_file(plan.inputs.get(name))):
                raise InputError(f"the input '{name}' takes {'only one' if name in fields else 'no'} file")
            else:
                fields[name] = upload
    await form.close()
    return {**body, "input": {**given, **fields} if isinstance(given := body.get("input", {}), dict) else given}
