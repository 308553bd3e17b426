"""Mail, as `.eml` and as Outlook's `.msg`."""

import email.policy
from collections.abc import Mapping
from typing import Any, NamedTuple

from studio.sdk.helpers import decode

_SHOWN = ("Subject", "From", "To", "Cc", "Date")


class Mail(NamedTuple):
    head: str
    body: str
    is_html: bool
    attachments: list[tuple[str, bytes]]


def read_eml(data: bytes) -> Mail:
    message: Any = email.message_from_bytes(data, policy=email.policy.default)
    body = message.get_body(("html", "plain"))  # The plain one has lost its tables, or only points to the other.
    attachments = [
        (part.get_filename() or "mail.eml", part.get_content().as_bytes())
        if part.get_content_type() == "message/rfc822"
        else (part.get_filename(), part.get_payload(decode=True) or b"")
        for part in _leaves(message)
        if part is not body and (part.get_filename() or part.is_multipart()) and not _is_decoration(part)
    ]
    is_html = body is not None and body.get_content_subtype() == "html"
    return Mail(_head({name: message[name] for name in _SHOWN}), _text_of(body), is_html, attachments)


def read_msg(data: bytes) -> Mail:
    from oxmsg import Message

    message = Message.load(data)
    to = ", ".join(filter(None, (each.email_address or each.name for each in message.recipients)))
    sender = email.policy.default.header_factory("X-From", message.sender or "")  # It may be in a header's encoding.
    head = _head({"Subject": message.subject, "From": sender, "To": to, "Date": message.sent_date})
    attachments = [(each.file_name or "attachment", each.file_bytes or b"") for each in message.attachments]
    return Mail(head, message.html_body or message.body or "", bool(message.html_body), attachments)


def _leaves(part: Any) -> list[Any]:
    is_group = part.get_content_maintype() == "multipart"
    return [leaf for each in part.iter_parts() for leaf in _leaves(each)] if is_group else [part]


def _is_decoration(part: Any) -> bool:
    """Such as the logo of a signature."""
    return part.get_content_maintype() == "image" and "Content-ID" in part and not part.is_attachment()


def _text_of(body: Any) -> str:
    if body is None:
        return ""
    return str(body.get_content()) if body.get_content_charset() else decode(body.get_payload(decode=True), "")


def _head(fields: Mapping[str, object]) -> str:
    return "\n".join(f"{name}: {value}" for name, value in fields.items() if value)
