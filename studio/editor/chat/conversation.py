"""One tab's conversation: the thread that is open, its turns, and the turn that is being taken."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import count, islice
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from studio.base.code import in_thread
from studio.base.file_values import Upload, by_name, files_in, with_attached, without_mentions
from studio.base.masking import Secrets
from studio.base.names import CALLER
from studio.base.problems import StudioError
from studio.base.values import Json, thaw
from studio.base.variables import as_text
from studio.editor.chat.turns import Findings, Turn, callers_unfinished_turns, stored_findings
from studio.editor.runs.controller import Notice, RunController
from studio.editor.runs.launcher import Launch, Launcher
from studio.editor.runs.live import LiveRun
from studio.engine.log.trace import Mode
from studio.engine.reply import MESSAGE
from studio.runs.inputs import message_input, shared_out
from studio.runs.previews import File
from studio.runs.spec import ForkPoint
from studio.runs.threads import LONGEST_NAME, Thread, threads_in
from studio.store.files import put
from studio.user.host import host_problems, make_host

_MOST_LISTED = 100
_WORDS_IN_A_NAME, _LONGEST_WORD = 7, 24
"""A longer word may be a key, and a thread's name is stored as it is."""


class Conversation(QObject):
    changed = Signal()
    taken = Signal(str)
    """This message has become a turn."""
    returned = Signal(str)
    """The turn of this message could not start."""

    def __init__(self, launcher: Launcher, controller: RunController) -> None:
        super().__init__(controller)
        self.controller = controller
        self._launcher, self._workspace, self._session = launcher, launcher.workspace, controller.session
        self.name = ""
        """That of the open thread; empty until a new one has its first message."""
        self.names: list[str] = []
        self.problem = ""
        """Why the thread cannot be read."""
        self.current: Turn | None = None
        """The turn that is under way."""
        self.replacing: Turn | None = None
        """The next message takes this turn's place, in a branch."""
        self.attached: list[File] = []
        """They go with the next message."""
        self.is_callers = False
        """The open thread is that of a server's caller. Nothing is added to it from here."""
        self._mode: Mode | None = None
        """That of the open thread, if it was opened from the log and is not the toolbar's."""
        self._stored: list[Turn] = []
        self._kept: Mapping[str, Json] = {}
        self._attempts: dict[str, list[Turn]] = defaultdict(list)
        self._kind: tuple[str, Mode] | None = None
        self._live: LiveRun | None = None
        self._sent: Mapping[str, Json] = {}
        self._sent_files: list[File] = []
        self._retried: Turn | None = None
        self._is_sending = False
        self._readings = 0
        controller.changed.connect(self._look_at_turns)

    @property
    def turns(self) -> list[Turn]:
        stored = {turn.run for turn in self._stored}
        others = (turn for turn in self._attempts.get(self.name, ()) if turn.run not in stored)
        return sorted([*self._stored, *others], key=lambda turn: (turn is self.current, turn.time))

    @property
    def is_busy(self) -> bool:
        return self._is_sending or self.controller.live is not None

    @property
    def field(self) -> str:
        """The input that a message goes into."""
        fields, plan = self.controller.inputs.fields(), self._session.plan
        texts = (name for name in fields if (plan.inputs or {}).get(name, {}).get("type", "string") == "string")
        taken = {*plan.keep, *self.controller.inputs.file_fields()}
        return MESSAGE if MESSAGE in fields else next((name for name in texts if name not in taken), MESSAGE)

    def message_of(self, turn: Turn) -> str:
        """With a mention of each file that it came with."""
        others = {name: value for name, value in turn.input.items() if not any(files_in(value))}
        return with_attached(as_text(others.get(self.field, others.get(MESSAGE, others or ""))), files_in(turn.input))

    # Threads

    def open(self, name: str, mode: Mode | None = None) -> None:
        self.is_callers, self._mode = False, None if mode == self._workspace.mode else mode
        self.name, self.problem, self.replacing, self._stored, self._kept = name, "", None, [], {}
        self._remember()
        self.reload()
        self.changed.emit()

    def reload(self) -> None:
        """Other processes add turns and threads too."""
        self._readings += 1
        self._workspace.spawn(self._read(self._readings))

    async def delete(self, name: str) -> None:
        if await in_thread((thread := self._thread(name)).exists):
            await in_thread(thread.delete)
        self._attempts.pop(name, None)
        self.open("" if name == self.name else self.name)

    async def read_findings(self, turns: list[Turn]) -> None:
        for turn in turns:
            turn.findings = await in_thread(partial(stored_findings, self._workspace.store, turn.run))
        if not self.controller.is_closed:
            self.changed.emit()

    def _thread(self, name: str) -> Thread:
        graph, (_, mode) = self.controller.identity, self._kind or self._kind_now()
        return Thread(self._workspace.store, graph, name, self._mode or mode)

    def _kind_now(self) -> tuple[str, Mode]:
        return self.controller.identity.key, self._workspace.mode

    def _remember(self) -> None:
        if not self._mode and (self.name or self.controller.memory.get(self._memory_key(), "")):
            self.controller.memory.keep(**{self._memory_key(): self.name})

    def _memory_key(self) -> str:
        return {"dry run": "dry_thread", "trial": "trial_thread"}.get(self._kind[1] if self._kind else "", "thread")

    async def _read(self, reading: int) -> None:
        graph, (_, mode) = self.controller.identity, self._kind or self._kind_now()

        def list_names() -> list[str]:
            threads = (each for each in threads_in(self._workspace.store, graph) if each.mode == mode)
            return [thread.name for thread in islice(threads, _MOST_LISTED)]

        names, past, kept, problem = self.names, [], self._kept, ""
        unfinished: list[Turn] | None = None
        try:
            names = await in_thread(list_names)
            if self.name in names or (self.name and not self.current):  # A first turn may be making it just now.
                thread = self._thread(self.name)
                kept, past = (await in_thread(thread.state)).fields, await in_thread(thread.turns)
                unfinished = await in_thread(partial(callers_unfinished_turns, thread))
        except StudioError as error:
            problem = str(error)
        if reading != self._readings or self.controller.is_closed:
            return
        self.names, self.problem = names, problem
        past = [each for each in past if not (self.current and each.run == self.current.run)]
        if not problem:
            known = {turn.run: turn for turn in self._stored}
            self._kept, self.is_callers = kept, unfinished is not None
            if unfinished is not None:
                self._attempts[self.name] = unfinished
            self._stored = [known.get(each.run) or Turn(each.input, each.time, each.run) for each in past]
            for turn, each in zip(self._stored, past, strict=True):
                turn.time, turn.reply, turn.input = each.time, each.reply, each.input
        self.changed.emit()

    # Taking a turn

    async def send(self, message: str) -> None:
        self._session.commit_pending()
        await self._take(self.replacing, {}, message, list(self.attached))

    async def try_again(self, turn: Turn) -> None:
        self._session.commit_pending()
        declared = self._session.fresh_plan().inputs
        same = {
            name: thaw(value) for name, value in turn.input.items() if declared is None or name in (*declared, CALLER)
        }
        await self._take(turn, same)

    def other_fields(self) -> list[str]:
        """Those that the Run panel's form gives with each message. What the thread keeps is not given again."""
        inputs = self.controller.inputs
        attached = len(self.attached) or self.field not in inputs.fields()  # Then only a file makes a message.
        given = {self.field, *self._kept, *list(inputs.file_fields())[:attached]}
        return [name for name in inputs.fields() if name not in given and inputs.text(name)]

    async def _take(
        self,
        replaced: Turn | None,
        values: Mapping[str, Json],
        message: str | None = None,
        attached: Sequence[File] = (),
    ) -> None:
        if self.is_busy:
            return
        self._is_sending = True
        try:
            self.look()
            if self._mode:
                raise StudioError(
                    f"This conversation's mode is {self._mode}. Choose that in the toolbar to go on with it."
                )
            self._readings += 1
            await self._read(self._readings)  # A caller may have come to the thread since.
            self._retried = replaced
            if replaced or self.is_callers:
                await self._go_back_to(replaced)
            self._kept = (await in_thread(self._thread(self.name).state)).fields if self.name else {}
            files, self._sent_files = await in_thread(lambda: list(map(self._stored_file, attached))), list(attached)
            values = values if message is None else self._input_of(message, files)
            self._sent = {**self.controller.inputs.values(without=[self.field, *self._kept, *values]), **values}
            words = by_name(with_attached(as_text(self._sent.get(self.field, "")), files_in(values))).split()[
                :_WORDS_IN_A_NAME
            ]
            name = self.name or await self._free_name(" ".join(w for w in words if len(w) <= _LONGEST_WORD) or "Chat")
            # Every node runs anew. As a fork, the turn knows which side effects the earlier one has had.
            is_stored = replaced is not None and await in_thread(partial(self._workspace.store.has, replaced.run))
            fork = ForkPoint(replaced.run, [self._session.plan.root.path]) if replaced and is_stored else None
            if not self.controller.is_closed:
                new = [file for file, given in zip(files, attached, strict=True) if file is not given]
                self._launcher.start(self._session, Launch(input=self._sent, thread=name, fork=fork, files=new))
        except StudioError as error:
            self.controller.home = "chat"
            self.controller.say(Notice(str(error)))
        finally:
            self._is_sending = False

    def _stored_file(self, file: File) -> Mapping[str, Json]:
        return put(self._workspace.store, Upload(file, file.name)) if isinstance(file, Path) else file

    def _input_of(self, message: str, files: Sequence[Mapping[str, Json]]) -> dict[str, Json]:
        given, left = shared_out(plan := self._session.fresh_plan(), files)
        return message_input(plan, self.field, with_attached(message, left), given)

    def would_branch(self, turn: Turn | None) -> bool:
        return self.is_callers or not (turn and turn.recording) or [turn] != self.turns[-1:]

    async def _go_back_to(self, turn: Turn | None) -> None:
        """A turn that is in the thread stays there. The conversation goes on in a branch without it."""
        earlier = [each for each in self.turns if not each.recording and (not turn or each.time < turn.time)]
        if self.would_branch(turn):
            name = await self._free_name(self.name)
            await in_thread(partial(self._thread(self.name).branch, name, len(earlier), await in_thread(self._secrets)))
            self._readings += 1
            self.name, self.names, self._stored, self.is_callers = name, [name, *self.names], earlier, False
            self._remember()
        self.replacing = None
        self.changed.emit()

    def _secrets(self) -> Secrets:
        host_problems(self._session.plan, host := make_host(self._session.path))
        return host.secrets

    async def _free_name(self, wanted: str) -> str:
        stem, mark, number = wanted.removesuffix(")").rpartition(" (")
        stem = (stem if mark and number.isdecimal() else wanted)[: LONGEST_NAME - 10]
        threads = (self._thread(stem if each == 1 else f"{stem} ({each})") for each in count(1))
        return await in_thread(lambda: next(thread.name for thread in threads if not thread.exists()))

    # Following the tab's runs

    def _look_at_turns(self) -> None:
        """A tab in which nobody chats never reads a thread."""
        if self._live or (self.controller.live and self.controller.live.recording.thread):
            self.look()

    def look(self) -> None:
        if self.controller.is_closed:
            return
        if self._live and self._live is not self.controller.live:
            self._conclude(self._live)
        if not self.current and self._kind != self._kind_now():
            self._kind, visited = self._kind_now(), self._mode == self._workspace.mode and self.name
            self._attempts.clear()
            self.names = []
            self.open(visited or self.controller.memory.get(self._memory_key(), ""))
        if (live := self.controller.live) and live is not self._live and live.recording.thread:
            self._adopt(live)
        if self.current and live:
            turn, recording = self.current, live.recording
            turn.run, turn.reply, turn.findings = recording.id, live.reply, turn.findings or Findings()
            turn.findings.take_in(recording.progress, recording.secrets)

    def _adopt(self, live: LiveRun) -> None:
        recording = live.recording
        if live.is_resumed and not (recording.trace.events and recording.trace.mode == self._workspace.mode):
            return
        if recording.thread != self.name and self.controller.home != "chat":
            return
        if recording.thread != self.name:
            self.name, self.replacing, self._stored, self._kept = recording.thread, None, [], {}
            self._remember()
            self.reload()
        given = recording.trace.events[0].data["input"] if live.is_resumed else self._sent
        attempts = self._attempts[self.name]
        attempts[:] = [turn for turn in attempts if turn.run != recording.id and turn is not self._retried]
        self._retried = None
        self._live, self.current = live, Turn(recording.secrets.scrub_value(given), time.time(), recording=recording)
        attempts.append(self.current)
        if not live.is_resumed:
            self.attached = [file for file in self.attached if file not in self._sent_files]
            self.taken.emit(without_mentions(self.message_of(self.current)))
        self.changed.emit()

    def _conclude(self, live: LiveRun) -> None:
        turn, recording, self.current, self._live = self.current, live.recording, None, None
        assert turn is not None
        turn.run, turn.findings = recording.id, turn.findings or Findings()
        turn.findings.take_in(recording.progress, recording.secrets)
        if not recording.trace.events:
            self._attempts[self.name].remove(turn)
            self.name = self.name if self.name in self.names or self.turns else ""
            self._remember()
            self.attached = [*self._sent_files, *self.attached]
            self.returned.emit(without_mentions(self.message_of(turn)))
        elif recording.status == "done" and recording.trace.output is not None:
            turn.reply, turn.recording = recording.secrets.scrub(recording.trace.reply), None
            self._attempts[self.name].remove(turn)
            self._stored.append(turn)
        self.reload()
        self.changed.emit()
