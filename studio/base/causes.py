"""What an error says about the call that raised it."""

import errno
import re
from collections.abc import Iterator

from studio.base.problems import StudioError

_BROKEN_OFF = re.compile(r"Timeout|ConnectionReset|ConnectionAborted|Disconnected|ReadError|RemoteProtocol|Incomplete")
_NEVER_SENT = re.compile(r"Connect\w*Timeout|PoolTimeout")
_GATEWAY_GAVE_UP = (502, 504, 524)


class UnknownEffectError(StudioError):
    """A call was sent and no answer came, so it may have had its effects.

    Its node is not retried, and a resume or a fork asks before it makes the call again.
    """


def causes(error: BaseException) -> Iterator[BaseException]:
    """`error`, and all that it wraps."""
    pending: list[BaseException | None] = [error]
    seen = set()
    for each in pending:
        if each is not None and id(each) not in seen:
            seen.add(id(each))
            yield each
            pending += each.exceptions if isinstance(each, BaseExceptionGroup) else [each.__cause__ or each.__context__]


def is_out_of_files(error: BaseException) -> bool:
    return any(isinstance(each, OSError) and each.errno in (errno.EMFILE, errno.ENFILE) for each in causes(error))


def leaves_effect_unknown(error: BaseException) -> bool:
    """Each HTTP library has errors of its own for an answer that never came, so they are known by name."""
    chain = list(causes(error))
    if not isinstance(error, Exception) or any(isinstance(each, UnknownEffectError) for each in chain):
        return True
    names = " ".join(kind.__name__ for each in chain for kind in type(each).__mro__)
    holders = [*chain, *(getattr(each, "response", None) for each in chain)]
    statuses = (getattr(each, name, None) for each in holders for name in ("status_code", "status"))
    if any(isinstance(status, int) and status in _GATEWAY_GAVE_UP for status in statuses):
        return True
    return bool(_BROKEN_OFF.search(names)) and not _NEVER_SENT.search(names)
