import pytest

from studio.editor.templates.palette import Palette
from tests.support.editor import pump


@pytest.fixture
def palette(window):
    return window.findChild(Palette)


@pytest.fixture
def opened(open_graph):
    """Opens a Document from a file, and returns its tab."""

    def open_document(document):
        session = open_graph(**document.data)
        pump(20)
        return session

    return open_document
